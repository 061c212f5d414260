"""e2dhipseg, whose one mask holds both sides."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import nibabel as nb
import numpy as np

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.reading import explained
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool

VIEWS = 3


class E2dHipseg(Tool):
    name = 'e2dhipseg'
    description = 'e2dhipseg is the extended 2D consensus network (Carmo et al. 2021).'
    citations = (
        "Carmo D et al. (2021). Hippocampus segmentation on epilepsy and Alzheimer's disease "
        'studies with multiple convolutional neural networks. Heliyon 7:e06226.',
    )
    structures = (HIPPOCAMPUS,)
    trained_on = ('HarP', 'ADNI')
    program = Program(
        script='run.py', modules=('torch', 'sparse', 'psutil', 'pandas', 'run'), helpers=('flirt',)
    )
    install = (
        'Install FSL, clone MICLab-Unicamp/e2dhipseg and set path to it. Set python to a Python '
        '3.9 or older that has Tk, after: pip install "numpy<1.24" torch torchvision matplotlib '
        '"opencv-python-headless<5" nibabel tqdm scikit-image h5py sparse psutil pandas'
    )
    anchor = '*_e2dhipmask.nii.gz'
    mem_gb = 8.0
    writes_beside_input = True

    def decisive_files(self) -> Iterable[Path]:
        return Path(str(self.config.path)).glob('weights/*.pt')

    def lacks(self) -> str | None:
        if len(list(self.decisive_files())) >= VIEWS:
            return None
        return f'its {VIEWS} networks are not in {self.config.path}/weights; clone it again.'

    def prepare(self, job: Job) -> dict[str, str]:
        # It looks for these in its working folder, where it also keeps scratch files.
        for name in 'weights', 'templates':
            (job.host_outputs / name).symlink_to(Path(str(self.config.path), name))
        return {'FSLOUTPUTTYPE': 'NIFTI_GZ'}

    def commands(self, job: Job) -> list[Command]:
        return [['run.py', job.staged, '-reg']]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        with explained(anchor):
            image = nb.load(anchor)
            # Without -reg it writes the scan's own voxels, and no orientation.
            oriented = image.header['sform_code'] or image.header['qform_code']
            if oriented or image.shape != scan.grid.shape:
                mask = conversion.read_placed(anchor, scan)
            else:
                mask = Volume(np.asanyarray(image.dataobj) > 0.5, scan.grid.affine)
        values: LabelValues = {(None, HIPPOCAMPUS): (1,)}
        return Segmentation(conversion.from_label_image(mask, values, scan, anchor.name))


TOOL = E2dHipseg
