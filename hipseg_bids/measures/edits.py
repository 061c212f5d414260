"""The volumes and flags of a mask that a person corrected."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.labels import AMYGDALA, EDITED, HEMIS, HIPPOCAMPUS, LABELS, OK
from hipseg_bids.measures.quality import FAIL, asymmetry, finding, judge_edit
from hipseg_bids.measures.results import Result, Segmentation
from hipseg_bids.measures.rows import QualityRow


def edited_result(outcome: Patch | str, grid: Grid, original: Result) -> Result:
    """Wrap an edit's labels, or the cause of their being unusable, as the method ``edited``.

    A structure that was corrected is reported in whole voxels. One that is still as in the
    ``original`` keeps that method's figure, so that correcting one side does not move the other.
    """
    if isinstance(outcome, str):
        return Result.of(EDITED, 'n/a', outcome, (HIPPOCAMPUS,))
    reported, sizes = original.segmentation.reported_mm3 if original.segmentation else {}, {}
    for region, value in LABELS.items():
        mask = outcome.select(value)
        untouched = mask.count and region in reported and mask.equals(original.mask(region))
        sizes[region] = reported[region] if untouched else mask.count * grid.voxel_mm3
    has_amygdala = all(sizes[hemi, AMYGDALA] for hemi in HEMIS)
    structures = (HIPPOCAMPUS, AMYGDALA) if has_amygdala else (HIPPOCAMPUS,)
    return Result.of(EDITED, 'n/a', Segmentation(outcome, reported_mm3=sizes), structures)


def edited_quality(
    edit: Result, automatic: Sequence[Result], flags: Sequence[QualityRow], grid: Grid
) -> Iterator[QualityRow]:
    """Flag each side of an edit.

    Parameters
    ----------
    edit
        From :func:`edited_result`.
    automatic
        The methods' results. A side that is still as a method drew it keeps its flag.
    flags
        The flags that the scan has without the edit.
    grid
        The scan's grid.
    """
    masks = {hemi: edit.mask((hemi, HIPPOCAMPUS)) for hemi in HEMIS}
    imbalance = asymmetry(masks['L'].count, masks['R'].count)
    for row in flags:
        hemi, mask = row.hemi, masks[row.hemi]
        found = finding(hemi, imbalance)
        if edit.status[hemi] != OK:
            yield QualityRow(hemi=hemi, method=EDITED, flag=FAIL, reason=edit.status[hemi])
        elif any(mask.equals(result.mask((hemi, HIPPOCAMPUS))) for result in automatic):
            reason = f'this side was not corrected; {row.reason}'
            yield replace(row, method=EDITED, reason=reason, asymmetry=imbalance, finding=found)
        else:
            verdict = judge_edit(mask.count * grid.voxel_mm3, imbalance, row.scan_concerns)
            flag, reason = verdict.flag, verdict.reason
            yield QualityRow(
                hemi=hemi,
                method=EDITED,
                flag=flag,
                reason=reason,
                asymmetry=imbalance,
                finding=found,
            )
