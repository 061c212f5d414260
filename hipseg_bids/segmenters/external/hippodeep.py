"""Hippodeep's PyTorch version."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool

HALF_WAY = 128


class Hippodeep(Tool):
    name = 'hippodeep'
    description = 'hippodeep is Hippodeep (Thyreau et al. 2018), thresholded at one half.'
    citations = (
        'Thyreau B et al. (2018). Segmentation of the hippocampus by transferring algorithmic '
        'knowledge for large cohort processing. Med Image Anal 43:214-228.',
    )
    structures = (HIPPOCAMPUS,)
    descends_from = ('freesurfer',)
    program = Program('hippodeep', 'hippodeep.py', modules=('torch', 'nibabel', 'scipy'))
    install = (
        'Clone bthyreau/hippodeep_pytorch and set path to it. Set python to one in which you ran: '
        'pip install torch nibabel scipy'
    )
    anchor = '*_mask_L.nii.gz'
    mem_gb = 1.0
    time_limit_hours = 0.5
    fixed_threads = 4
    writes_beside_input = True

    def decisive_files(self) -> Iterable[Path]:
        return Path(self.launcher.local[-1]).resolve().parent.glob('torchparams/*.pt')

    def commands(self, job: Job) -> list[Command]:
        return [['hippodeep', job.staged]]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        stem = anchor.name.removesuffix('_mask_L.nii.gz')
        masks: dict[conversion.Claim, Volume] = {}
        for hemi in HEMIS:
            soft = conversion.read_placed(anchor.with_name(f'{stem}_mask_{hemi}.nii.gz'), scan)
            masks[hemi, HIPPOCAMPUS] = Volume(soft.data >= HALF_WAY, soft.affine)
        row = next(iter(conversion.read_rows(anchor.with_name(f'{stem}_hippoLR_volumes.csv'))), {})
        volumes = {(hemi, HIPPOCAMPUS): conversion.number(row, f'hippo{hemi}') for hemi in HEMIS}
        return Segmentation(
            conversion.from_masks(masks, scan, anchor.name),
            reported_mm3={key: value for key, value in volumes.items() if value is not None},
            icv_mm3=conversion.number(row, 'eTIV'),
        )


TOOL = Hippodeep
