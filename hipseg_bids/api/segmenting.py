"""Segmenting one scan in memory, by the steps that the graph's nodes call."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nibabel as nb
import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage
from threadpoolctl import threadpool_limits

from hipseg_bids.api.frames import typed_frame
from hipseg_bids.extras import subdivided
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.imaging.single_scans import (
    contrast_of,
    placed_image,
    scan_of_file,
    scan_of_image,
    with_head,
)
from hipseg_bids.measures.assessment import assess
from hipseg_bids.measures.evidence import choose_headline
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.record import rounded
from hipseg_bids.outputs.tables import QUALITY, VOLUMES, RowTable
from hipseg_bids.outputs.tsv import record_lines, tsv_header
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.settings import DEFAULT_THRESHOLD, DEFAULTS_BY_CONTRAST
from hipseg_bids.workflows.outcomes import outcome_of


@dataclass(frozen=True, eq=False)
class SegmentedScan:
    """What :func:`segment` found.

    Attributes
    ----------
    labels
        The headline method's mask on the input's grid. The hippocampus is 17 on the left and 53
        on the right, and the amygdala 18 and 54.
    volumes
        The scan's rows of ``volumes.tsv``: one for each method, side and structure, in mm³.
    quality
        Its rows of ``quality.tsv``: each side's flag, and the reason.
    method
        The headline method.
    contrast
        ``'T1w'``, ``'T2w'`` or ``'FLAIR'``, as read from the image.
    """

    labels: nb.Nifti1Image
    volumes: pd.DataFrame
    quality: pd.DataFrame
    method: str
    contrast: str


def segment(image_or_path: SpatialImage | str | os.PathLike[str]) -> SegmentedScan:
    """Label the hippocampus and amygdala with the default methods, and write no file.

    Parameters
    ----------
    image_or_path
        A NIfTI or MGH image of nibabel, which is left as it is, or the path of such a file.

    Returns
    -------
    SegmentedScan
        The labels, volumes and flags that the command gives for the same scan.

    Raises
    ------
    MissingInputError
        If there is no such file.
    DataError
        If the scan cannot be read, or no head is found in it.
    """
    # Our matrices are tiny, and idle BLAS threads would double the processor time.
    with threadpool_limits(1, 'blas'):
        if isinstance(image_or_path, SpatialImage):
            return _segmented(with_head(scan_of_image(image_or_path)))
        return _segmented(with_head(scan_of_file(Path(image_or_path).expanduser())))


def _segmented(scan: Scan) -> SegmentedScan:
    contrast = contrast_of(scan)
    methods = list(map(get_segmenter, DEFAULTS_BY_CONTRAST[contrast]))
    with ThreadPoolExecutor() as pool:  # the networks run without the interpreter's lock
        outcomes = pool.map(lambda method: outcome_of(method.segment, scan), methods)
    results = {
        each.name: each.result(outcome) for each, outcome in zip(methods, outcomes, strict=True)
    }
    headline = choose_headline(list(results))
    assessment = assess(
        scan,
        [subdivided(result, scan) for result in results.values()],
        headline=headline,
        threshold=DEFAULT_THRESHOLD,
        compared=False,
    )
    tables, found = rounded(assessment.tables), results[headline].segmentation
    labels = found.labels.whole(scan.grid.shape) if found else np.zeros(scan.grid.shape)
    return SegmentedScan(
        labels=placed_image(labels.astype(np.uint8, copy=False), scan.header),
        volumes=_frame(VOLUMES, tables.volumes, contrast),
        quality=_frame(QUALITY, tables.quality, contrast),
        method=headline,
        contrast=contrast,
    )


def _frame(table: RowTable, rows: Sequence[Row], contrast: str) -> pd.DataFrame:
    """Go by way of the table's text, so that values and types are those that ``load`` gives."""
    formats = {name: kind for name, kind in table.formats.items() if name not in table.keys}
    text = tsv_header(formats) + record_lines(rows, formats, {'contrast': contrast})
    return typed_frame(text, table.formats)
