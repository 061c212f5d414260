"""The cohort's mean errors against the manual labels, in a template's space."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd

from hipseg_bids.errors import DataError, UndefinedError
from hipseg_bids.extras.error_maps import LAYERS, background_name, files_in_space
from hipseg_bids.group.cohort import NEEDS
from hipseg_bids.group.gathering import ScanSummary
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.labels import HEMIS, MANUAL
from hipseg_bids.measures.error_summary import ErrorSummary
from hipseg_bids.outputs.names import contrast_desc
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports import charts
from hipseg_bids.reports.blocks import Block, Chart, Table

SCAN_KEYS = ('participant_id', 'session_id', 'scan', 'contrast')
Summaries = dict[tuple[str, str], ErrorSummary]  # by space and contrast


def summarise_error_maps(output_dir: Path, scans: Iterable[ScanSummary]) -> Summaries:
    """Sum the scans' maps, for each template and contrast."""
    summaries: Summaries = {}
    for scan in scans:
        if not (scan.error_maps and scan.error_maps.files):
            continue
        space = scan.error_maps.space
        key = (space, scan.contrast)
        if key not in summaries:
            template = read_labels(output_dir / background_name(space))
            summaries[key] = ErrorSummary(Volume(template.data, template.affine))
        for method, name in scan.error_maps.files.items():
            if not (output_dir / name).exists():
                raise DataError(f'{name} is missing; run the participant level again for it')
            layers = nb.Nifti1Image.from_filename(output_dir / name).get_fdata(dtype=np.float32)
            keys = {name: getattr(scan, name) for name in SCAN_KEYS}
            keys |= {'method': method, 'space': space}
            summaries[key].add(keys, layers, scan.sides)
    return summaries


def write_mean_error_maps(files: Transaction, summaries: Summaries) -> None:
    """Write each method's mean map."""
    for (space, contrast), summary in summaries.items():
        affine, desc = summary.template.affine, contrast_desc(contrast, 'errors')
        centres = {hemi: affine[1, 3] + index for hemi, index in summary.centres().items()}
        for method, mean in summary.means().items():
            name = f'group/space-{space}_seg-{method}_desc-{desc}_probseg.nii.gz'
            counts = {hemi: summary.count(method, hemi) for hemi in HEMIS}
            sidecar = {'LabelMap': LAYERS, 'Scans': counts, 'CentreY': centres}
            files.write(files_in_space(name, mean, affine, sidecar))


def error_maps(summaries: Summaries) -> Iterator[Block]:
    if not summaries:
        raise UndefinedError(NEEDS[MANUAL])
    for (space, contrast), summary in summaries.items():
        caption = (
            f'Mean false positives (orange) and negatives (blue) of {contrast} in {space}. '
            'Full colour is half of the scans or more.'
        )
        yield Chart(f'errors_{space}_{contrast}', partial(charts.error_maps, summary), caption)
    table = pd.DataFrame(row for summary in summaries.values() for row in summary.rows())
    means = table.groupby(['space', 'contrast', 'method', 'part'], sort=False).mean(
        numeric_only=True
    )
    caption = (
        "Means for one side in the template, divided at the mean reference's centre of gravity."
    )
    yield Table('errors', table, caption, means.reset_index())
