"""HippMapp3r."""

from __future__ import annotations

from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool


class HippMapper(Tool):
    name = 'hippmapper'
    description = 'hippmapper is HippMapp3r (Goubran et al. 2020).'
    citations = (
        'Goubran M et al. (2020). Hippocampal segmentation for brains with extensive atrophy '
        'using three-dimensional convolutional neural networks. Hum Brain Mapp 41:291-308.',
    )
    structures = (HIPPOCAMPUS,)
    trained_on = ('HarP', 'ADNI')
    # Its makers document only the tag "latest", which is no pin, so the user names the image.
    program = Program('hippmapper')
    install = (
        'Install AICONSlab/HippMapp3r with its models, or pull mgoubran/hippmapper and set '
        'image to mgoubran/hippmapper@sha256:<the digest that the pull prints>.'
    )
    anchor = '*_hipp_pred.nii.gz'
    mem_gb = 8.0
    writes_beside_input = True

    def commands(self, job: Job) -> list[Command]:
        mask = job.outputs / 'T1_hipp_pred.nii.gz'
        return [['hippmapper', 'seg_hipp', '-t1', job.staged, '-o', mask, '-f']]

    def outputs_in(self, folder: Path) -> list[Path]:
        return [path for path in super().outputs_in(folder) if path.parent.name != 'pred_process']

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        # Its own sides are the two halves of the array, which is wrong for a head off centre.
        return Segmentation(conversion.from_labels(anchor, {(None, HIPPOCAMPUS): (1, 2)}, scan))


TOOL = HippMapper
