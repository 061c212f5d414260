"""The page on which a person accepts or rejects every mask."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hipseg_bids.inputs.verdicts import Verdict
from hipseg_bids.measures.quality import FLAGS
from hipseg_bids.outputs.record import PackedLabels, ScanKeys
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.pages import render_page
from hipseg_bids.reports.slices import Slices
from hipseg_bids.reports.viewer_colours import FSLEYES, ITK_SNAP, colour_tables

REVIEW_PAGE = 'review.html'
SCRIPTS = ('elements', 'masks', 'slices', 'verdict_table', 'verdicts', 'commands')


class ReviewSide(Struct, rename='camel'):
    """One side as the page shows it. The flag is the automatic one."""

    hemi: str
    mask: str  # the digest of its hippocampus, to which a verdict belongs
    has_mask: bool
    flag: str
    reason: str
    finding: str | None
    predicted_dice: float | None
    excluded: str | None  # the reason, if --exclude drops it whatever the verdict
    verdict: str | None = None
    note: str = ''


class ReviewScan(Struct, rename='camel'):
    """One scan as the page shows it. Files are named within their data set."""

    keys: ScanKeys
    sides: list[ReviewSide]
    method: str
    labels: PackedLabels | None
    slices: Slices | None
    outlines: str | None  # the address of the figure that stands in for missing slices
    scan_file: str
    mask_file: str | None
    edit_file: str  # where a correction is saved
    group: str | None = None
    has_page: bool = False

    @property
    def doubt(self) -> tuple[int, float]:
        """Give a key that sorts the most doubtful scan first."""
        return min(
            (-FLAGS.index(side.flag), 1 if side.predicted_dice is None else side.predicted_dice)
            for side in self.sides
        )


def write_review_page(
    files: Transaction,
    scans: Sequence[ReviewScan],
    groups: Mapping[str, str],
    unused: Sequence[Verdict],
    bids_dir: Path,
) -> None:
    """Write the page, and the colour tables that its commands name.

    Parameters
    ----------
    files
        Takes the files.
    scans
        In any order.
    groups
        Each scan's group, by its name.
    unused
        The verdicts that belong to no present mask, which the page keeps when it saves.
    bids_dir
        The data set. The page names it only if it holds the output folder, since any other
        path would disclose local folders.
    """
    output_dir = files.output_dir
    pages = {page.stem for page in output_dir.glob('sub-*.html')}
    inside = output_dir.is_relative_to(bids_dir)
    study = {
        'scans': [
            replace(
                scan, group=groups.get(scan.keys.scan), has_page=scan.keys.participant_id in pages
            )
            for scan in sorted(scans, key=lambda scan: scan.doubt)
        ],
        'unused': [vars(verdict) | {'where': ''} for verdict in unused],
        'bidsFolder': os.path.relpath(bids_dir, output_dir) if inside else None,
        'colours': {'itksnap': ITK_SNAP, 'fsleyes': FSLEYES},
    }
    page = render_page(
        'review.html',
        texts=[],
        scripts=[*SCRIPTS, 'review_views', 'review'],
        title='Review',
        study=study,
        groups=sorted(set(groups.values())),
    )
    files.write({REVIEW_PAGE: page, **colour_tables()})
