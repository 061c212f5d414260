"""HippMapp3r."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hipseg_bids.imaging import placing
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues
from hipseg_bids.inputs.reference_masks import whole_numbers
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
    program = Program(
        'hippmapper',
        helpers=('c3d', 'fslmaths'),
        activator='/usr/local/bin/_entrypoint.sh',
        installed_in_tmp=True,
    )
    install = (
        'Pull mgoubran/hippmapper, and set image to mgoubran/hippmapper@sha256:<the digest that '
        'the pull prints> or to a .sif file made from it. Its makers support no local install.'
    )
    anchor = '*_hipp_pred.nii.gz'
    mem_gb = 8.0
    writes_beside_input = True
    revision = 2

    def commands(self, job: Job) -> list[Command]:
        mask = job.outputs / 'T1_hipp_pred.nii.gz'
        # It is meant for bias-corrected scans. Without -ign_ort it would take a tilted scan for a
        # wrongly oriented one, and drop the tilt from the header.
        return [['hippmapper', 'seg_hipp', '-t1', job.staged, '-o', mask, '-b', '-ign_ort', '-f']]

    def outputs_in(self, folder: Path) -> list[Path]:
        return [path for path in super().outputs_in(folder) if path.parent.name != 'pred_process']

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        image: Volume = read_labels(anchor)
        if _same_but_for_rotation(image.grid, scan):
            image = Volume(image.data, scan.grid.affine)
        labels = whole_numbers(placing.in_scan_space(image, scan), anchor.name)
        # Its own sides are the two halves of the array, which is wrong for a head off centre.
        values: LabelValues = {(None, HIPPOCAMPUS): (1, 2)}
        return Segmentation(conversion.from_label_image(labels, values, scan, anchor.name))


def _same_but_for_rotation(grid: Grid, scan: Scan) -> bool:
    """Tell the scan's own voxels under the header that a run without -ign_ort gives them."""
    forms = (scan.grid.affine, scan.header.get_qform())
    return (
        grid.shape == scan.grid.shape
        and np.allclose(grid.spacing, scan.grid.spacing, atol=1e-3)
        and np.allclose(np.abs(grid.affine[:3, :3]), np.diag(grid.spacing), atol=1e-4)
        and any(np.allclose(grid.affine[:3, 3], form[:3, 3], atol=0.01) for form in forms)
    )


TOOL = HippMapper
