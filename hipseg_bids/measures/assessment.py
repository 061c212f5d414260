"""From every method's result on one scan to its consensus, measures and flags."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from hipseg_bids.extras.tissue.request import TissueResult
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.consensus import MIN_RATERS, Consensus, build_consensus
from hipseg_bids.measures.evidence import choose_headline, quality_rows
from hipseg_bids.measures.lesions import lesion_row
from hipseg_bids.measures.rescans import Registration
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Row, metric_rows, rater_rows, volume_rows


@dataclass(frozen=True)
class Assessment:
    """``results`` are those to publish: the segmenters', the consensus and the manual labels."""

    results: list[Result]
    headline: str
    raters: tuple[str, ...]
    consensus: Consensus | None
    tables: dict[str, list[Row]]
    tissue: TissueResult | None = None
    registration: Registration | None = None
    token: str = field(default_factory=lambda: secrets.token_hex(8))  # ties files to this object


def assess(
    scan: Scan | None,
    results: Sequence[Result],
    segmenters: Sequence[str],
    raters: Sequence[str],
    threshold: float,
    unscored: Sequence[str] = (),
    lesion: Patch | str | None = None,
) -> Assessment:
    """Fuse, measure and judge. ``scan`` is None if it could not be read.

    Without ``raters``, all ``segmenters`` vote but the ``unscored``.
    A result that is neither among ``segmenters``
    nor manual informs the flags only.
    """
    grid = scan.grid if scan else None
    by_name = {result.method: result for result in results}
    published = [by_name[name] for name in segmenters]
    raters = raters or [name for name in segmenters if name not in unscored]
    consensus = None
    if len(raters) >= MIN_RATERS:
        consensus = build_consensus([by_name[name] for name in raters], grid, threshold)
        published.append(consensus.result)
    if MANUAL in by_name:
        published.append(by_name.pop(MANUAL))
    headline = choose_headline(segmenters)
    icv = scan.location.icv_mm3 if scan and scan.location else None
    tables = {
        'volumes': list(volume_rows(published, consensus, grid, icv)),
        'metrics': list(metric_rows(published, consensus, grid, unscored)),
        'quality': list(quality_rows(list(by_name.values()), headline, scan)),
        'image_quality': [scan.image_quality if scan else {}],
        'raters': list(rater_rows(consensus)) if consensus else [],
        'lesions': [] if lesion is None else [lesion_row(lesion, published, scan)],
    }
    return Assessment(published, headline, tuple(raters) if consensus else (), consensus, tables)
