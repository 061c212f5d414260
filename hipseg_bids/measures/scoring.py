"""Measuring every method's masks on one scan, and comparing them with each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.labels import CONSENSUS, MANUAL, OK, Region
from hipseg_bids.measures.consensus import MIN_RATERS, Consensus, too_few_raters
from hipseg_bids.measures.metrics import Shape, distance, overlap
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import MetricRow, RaterRow, VolumeRow

UNSCORED = 'excluded from scoring, as trained on this data set'
LEAVE_ONE_OUT = ('dice', 'jaccard', 'volume_difference', 'hd95_mm', 'assd_mm')


def status_of(result: Result, region: Region, consensus: Consensus | None) -> str:
    """Give a side's status, which for the consensus may differ between structures."""
    if consensus and result.method == CONSENSUS and region not in consensus.fusions:
        return too_few_raters(consensus.left_out[region])
    return result.status_of(region)


def volume_rows(
    results: Sequence[Result], consensus: Consensus | None, grid: Grid | None, icv: float | None
) -> Iterator[VolumeRow]:
    """Measure each structure and subdivision of each result.

    Parameters
    ----------
    results
        A result that failed keeps its rows, with the cause as their status.
    consensus
        The fusion behind the result named ``staple``, if there is one.
    grid
        The scan's grid, or None if the scan could not be read.
    icv
        The intracranial volume in mm³, if it is known.
    """
    for result in results:
        for region in [*result.regions, *result.parts]:
            row = VolumeRow(
                method=result.method,
                hemi=region[0],
                structure=region[1],
                icv_mm3=icv,
                status=status_of(result, region, consensus),
                version=result.version,
            )
            if row.status == OK and grid and result.segmentation:
                on_grid = result.mask(region).count * grid.voxel_mm3
                row.volume_mm3 = result.segmentation.part_mm3.get(region, on_grid)
                row.reported_icv_mm3 = icv and result.segmentation.icv_mm3
                row.reported_mm3 = result.segmentation.reported_mm3.get(region)
            yield row


def metric_rows(
    results: Sequence[Result],
    consensus: Consensus | None,
    grid: Grid | None,
    unscored: Sequence[str] = (),
) -> Iterator[MetricRow]:
    """Score each method against the manual labels, the consensus and every other method.

    Parameters
    ----------
    results, consensus, grid
        As for :func:`volume_rows`.
    unscored
        The methods that are not compared with the manual labels.
    """
    by_name = {result.method: result for result in results}

    @cache
    def shape(method: str, region: Region) -> Shape:
        assert grid
        return Shape(by_name[method].mask(region), grid)

    @cache
    def distances(pair: frozenset[str], region: Region) -> dict[str, float]:
        return distance(*(shape(method, region) for method in sorted(pair)))

    for result, reference in _pairs(results):
        for region in (region for region in result.regions if region in reference.regions):
            status = status_of(result, region, consensus)
            success = status == OK and shape(result.method, region).mask.count > 0
            if status == OK and (cause := status_of(reference, region, consensus)) != OK:
                status = f'no reference: {cause}'
            if reference.method == MANUAL and result.method in unscored:
                status = UNSCORED
            scores: dict[str, Any] = {}
            if status == OK:
                ours = shape(result.method, region)
                scores |= overlap(ours.mask, shape(reference.method, region).mask)
                scores |= distances(frozenset((result.method, reference.method)), region)
                if consensus and reference.method == CONSENSUS:
                    scores |= _leave_one_out(ours, result.method, region, consensus)
            yield MetricRow(
                method=result.method,
                hemi=region[0],
                structure=region[1],
                reference=reference.method,
                success=int(success),
                status=status,
                **scores,
            )


def rater_rows(consensus: Consensus) -> Iterator[RaterRow]:
    """Give STAPLE's estimate of each rater's performance, or why the rater could not vote."""
    for (hemi, structure), left_out in consensus.left_out.items():
        for method, cause in left_out.items():
            status = f'left out: {cause}'
            yield RaterRow(method=method, hemi=hemi, structure=structure, status=status)
        if fusion := consensus.fusions.get((hemi, structure)):
            estimate = fusion.estimate
            for index, method in enumerate(fusion.raters):
                yield RaterRow(
                    method=method,
                    hemi=hemi,
                    structure=structure,
                    sensitivity=float(estimate.sensitivity[index]),
                    specificity=float(estimate.specificity[index]),
                    status=OK if estimate.converged else 'STAPLE did not converge',
                )


def _pairs(results: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    for result in results:
        for reference in results:
            scored_only_against_manual = result.method == CONSENSUS and reference.method != MANUAL
            if result.method not in (reference.method, MANUAL) and not scored_only_against_manual:
                yield result, reference


def _leave_one_out(
    ours: Shape, method: str, region: Region, consensus: Consensus
) -> dict[str, float]:
    raters = consensus.fusions[region].raters
    found: dict[str, float] = {'in_reference': int(method in raters)}
    if method in raters and len(raters) > MIN_RATERS:
        others = Shape(consensus.leave_one_out[region][method], ours.grid)
        scores = overlap(ours.mask, others.mask) | distance(ours, others)
        found |= {f'loo_{name}': scores[name] for name in LEAVE_ONE_OUT}
    return found
