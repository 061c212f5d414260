"""AssemblyNet, which exists only as an image."""

from __future__ import annotations

from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool

VALUES: LabelValues = {
    ('L', HIPPOCAMPUS): (48,),
    ('R', HIPPOCAMPUS): (47,),
    ('L', AMYGDALA): (32,),
    ('R', AMYGDALA): (31,),
}
PREFIX = 'native_structures_'


class AssemblyNet(Tool):
    name = 'assemblynet'
    description = 'assemblynet is AssemblyNet (Coupé et al. 2020).'
    citations = (
        'Coupé P et al. (2020). AssemblyNet: a large ensemble of CNNs for 3D whole brain MRI '
        'segmentation. NeuroImage 219:117026.',
    )
    trained_on = ('MICCAI2012', 'OASIS')
    program = Program(
        'assemblynet', image='volbrain/assemblynet:1.0.0', entrypoint=True, gpu_needs_root=True
    )
    install = 'It exists only as that image, which is for research only.'
    anchor = f'{PREFIX}*.nii*'
    mem_gb = 6.0

    def commands(self, job: Job) -> list[Command]:
        return [['assemblynet', '-no-pdf-report', job.staged, job.outputs]]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        stem = anchor.name.removeprefix(PREFIX).partition('.nii')[0]
        row = next(iter(conversion.read_rows(anchor.with_name(f'report_{stem}.csv'), ';')), {})
        return Segmentation(
            conversion.from_labels(anchor, VALUES, scan),
            reported_mm3=conversion.volumes_in(row, '{structure} {side} volume cm3', 1000),
            icv_mm3=conversion.number(row, 'Intracranial Cavity (IC) volume cm3', 1000),
        )


TOOL = AssemblyNet
