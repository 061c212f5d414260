"""e2dhipseg, whose one mask holds both sides."""

from __future__ import annotations

import shutil
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool


class E2dHipseg(Tool):
    name = 'e2dhipseg'
    description = 'e2dhipseg is the extended 2D consensus network (Carmo et al. 2021).'
    citations = (
        "Carmo D et al. (2021). Hippocampus segmentation on epilepsy and Alzheimer's disease "
        'studies with multiple convolutional neural networks. Heliyon 7:e06226.',
    )
    structures = (HIPPOCAMPUS,)
    trained_on = ('HarP', 'ADNI')
    program = Program(script='run.py', modules=('torch', 'nibabel', 'cv2', 'tkinter'))
    install = (
        'Clone MICLab-Unicamp/e2dhipseg, set path to it and python to one with its '
        'requirements and NumPy below 1.24, and install FSL.'
    )
    anchor = '*_e2dhipmask.nii.gz'
    mem_gb = 8.0
    writes_beside_input = True

    def lacks(self) -> str | None:
        found = shutil.which('flirt', path=self.config.env.get('PATH'))
        return None if found else "it registers with FSL's flirt, which is not on the PATH."

    def prepare(self, job: Job) -> dict[str, str]:
        # It looks for these in its working folder, where it also keeps scratch files.
        for name in 'weights', 'templates':
            (job.host_outputs / name).symlink_to(Path(str(self.config.path), name))
        return {'FSLOUTPUTTYPE': 'NIFTI_GZ'}

    def commands(self, job: Job) -> list[Command]:
        return [['run.py', job.staged, '-reg']]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        return Segmentation(conversion.from_labels(anchor, {(None, HIPPOCAMPUS): (1,)}, scan))


TOOL = E2dHipseg
