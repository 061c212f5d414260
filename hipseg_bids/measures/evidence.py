"""Gathering what the quality flags weigh, and one scan's rows of the quality table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, OK
from hipseg_bids.measures.metrics import dice
from hipseg_bids.measures.quality import FAIL, Evidence, asymmetry, finding, judge, scan_concerns
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import QualityRow
from hipseg_bids.measures.scale_checks import scale_concerns

NETWORKS = ('hipnet', 'synth')  # best first


def choose_headline(methods: Sequence[str]) -> str:
    """Name the method whose mask a study should use: the best network, or else the first."""
    return next((name for name in NETWORKS if name in methods), methods[0])


def quality_rows(
    results: Sequence[Result], headline: str, scan: Scan | None
) -> Iterator[QualityRow]:
    """Judge the ``headline`` method's mask; ``results`` must include one of the networks."""
    by_name = {result.method: result for result in results}
    statuses = by_name[headline].status
    sides = {
        hemi: _gather(by_name, headline, hemi, scan)
        for hemi in HEMIS
        if scan and statuses[hemi] == OK
    }
    verdicts = {hemi: judge(evidence) for hemi, evidence in sides.items()}
    # A side that is cut off or wrongly outlined would pass for a small one, or dwarf the other.
    comparable = not any(sides[hemi].edge_mm2 or verdicts[hemi].flag == FAIL for hemi in sides)
    for hemi in HEMIS:
        if hemi not in sides:
            yield QualityRow(hemi=hemi, method=headline, flag=FAIL, reason=statuses[hemi])
            continue
        evidence, verdict = sides[hemi], verdicts[hemi]
        yield QualityRow(
            hemi=hemi,
            method=headline,
            flag=verdict.flag,
            reason=verdict.reason,
            predicted_dice=verdict.predicted_dice,
            agreement_dice=evidence.median_agreement,
            uncertainty=evidence.uncertainty,
            locating_residual_mm=evidence.residual_mm,
            asymmetry=evidence.asymmetry,
            finding=finding(hemi, evidence.asymmetry) if comparable else None,
            scan_concerns=tuple(scan_concerns(evidence)),
        )


def _gather(results: dict[str, Result], headline: str, hemi: str, scan: Scan) -> Evidence:
    assert scan.location
    mask = results[headline].mask((hemi, HIPPOCAMPUS))
    # A method that ran and found nothing disagrees; one that broke says nothing of the scan.
    agreement = {
        name: dice(mask, result.mask((hemi, HIPPOCAMPUS)))
        for name, result in results.items()
        if name != headline and result.segmentation
    }
    network = results[choose_headline(list(results))]
    left, right = (results[headline].mask((side, HIPPOCAMPUS)).count for side in HEMIS)
    counts = (result.mask((hemi, HIPPOCAMPUS)).count for result in results.values())
    sizes = [count for count in counts if count]
    box = scan.boxes[hemi]
    centre = box.grid.corners().mean(axis=0)
    return Evidence(
        headline=headline,
        network=network.method,
        uncertainty=network.segmentation.doubt.get(hemi, 1.0) if network.segmentation else 1.0,
        volume_mm3=mask.count * scan.grid.voxel_mm3,
        agreement=agreement,
        volume_ratio=max(sizes) / min(sizes),
        asymmetry=asymmetry(left, right),
        residual_mm=scan.location.residual_mm,
        offset_mm=float(np.linalg.norm(mask.as_volume(scan.grid).centre_of_mass() - centre)),
        slice_mm=float(scan.grid.spacing.max()),
        coverage=box.coverage,
        noisy_air=scan.location.noisy_air,
        scale_concerns=tuple(scale_concerns(scan.header, scan.location)),
        contrast=scan.contrast,
        enhanced=scan.enhanced,
        ghost=scan.ghost,
        edge_mm2=_edge_area(mask, scan.grid),
    )


def _edge_area(mask: Patch, grid: Grid) -> float:
    """Give the area in mm² of a mask's voxels in the first and last slices of each axis."""
    area = 0.0
    for axis, (part, size) in enumerate(zip(mask.window, grid.shape, strict=True)):
        ends = [0] * (part.start == 0) + [-1] * (part.stop == size)
        area += np.count_nonzero(mask.data.take(ends, axis)) * grid.voxel_mm3 / grid.spacing[axis]
    return float(area)
