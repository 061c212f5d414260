"""From every method's result on one scan to its consensus, measures and flags."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.consensus import MIN_RATERS, Consensus, build_consensus
from hipseg_bids.measures.evidence import NETWORKS, quality_rows
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import ImageQualityRow, ScanTables
from hipseg_bids.measures.scoring import metric_rows, rater_rows, volume_rows


@dataclass(frozen=True)
class Assessment:
    """``results`` are those to publish: the segmenters', the consensus and the manual labels."""

    results: list[Result]
    headline: str
    raters: tuple[str, ...]
    consensus: Consensus | None
    tables: ScanTables


def assess(
    scan: Scan | None,
    results: Sequence[Result],
    *,
    headline: str,
    raters: Sequence[str] = (),
    threshold: float,
    unscored: Sequence[str] = (),
    fallback: Result | None = None,
    compared: bool = True,
) -> Assessment:
    """Fuse, measure and judge the results of one scan.

    Parameters
    ----------
    scan
        None if it could not be read.
    results
        Each segmenter's result, and the manual labels if there are any.
    headline
        The method whose mask gets the flags.
    raters
        The methods that vote in the consensus; by default, all but the ``unscored``.
    threshold
        The probability above which a voxel is in the consensus.
    unscored
        The methods that are not compared with the manual labels.
    fallback
        A network's result, which informs the flags if no network is among ``results``.
    compared
        Whether to fill the table of metrics, on which neither volumes nor flags rest.
    """
    grid = scan.grid if scan else None
    segmented = {result.method: result for result in results if result.method != MANUAL}
    published = list(segmented.values())
    allowed = raters or [name for name in segmented if name not in unscored]
    voting = [segmented[name] for name in allowed if name in segmented]
    consensus = build_consensus(voting, grid, threshold) if len(voting) >= MIN_RATERS else None
    published += [consensus.result] if consensus else []
    published += [result for result in results if result.method == MANUAL]
    if fallback and segmented.keys().isdisjoint(NETWORKS):
        segmented[fallback.method] = fallback
    icv = scan.location.icv_mm3 if scan and scan.location else None
    tables = ScanTables(
        volumes=list(volume_rows(published, consensus, grid, icv)),
        metrics=list(metric_rows(published, consensus, grid, unscored)) if compared else [],
        quality=list(quality_rows(list(segmented.values()), headline, scan)),
        image_quality=[ImageQualityRow(**scan.image_quality) if scan else ImageQualityRow()],
        raters=list(rater_rows(consensus)) if consensus else [],
    )
    voters = tuple(result.method for result in voting) if consensus else ()
    return Assessment(published, headline, voters, consensus, tables)
