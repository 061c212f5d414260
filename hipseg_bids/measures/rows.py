"""The rows that one scan adds to the group tables, and what each column means."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

Figure = float | None  # None or NaN where it is undefined
Count = int | None


def means(text: str) -> Meta:
    """Describe a column. A field that has no description is not written to the table."""
    return Meta(description=text)


Method = Annotated[
    str,
    means(
        "The segmenter; staple is the consensus, manual the given labels and edited a person's "
        'correction.'
    ),
]
Hemi = Annotated[str, means('L or R.')]
Structure = Annotated[
    str, means('hippocampus, amygdala, or a subdivision such as head; body includes tail.')
]
Status = Annotated[str, means('ok, or the cause of there being no result.')]
LEFT_OUT = '{} against the consensus of the other raters; needs four.'


class Row(Struct, omit_defaults=True, gc=False):
    """A row of a table, without the columns that name its scan."""


class RegionRow(Row, kw_only=True):
    """A row about one method's mask of one structure on one side."""

    method: Method
    hemi: Hemi
    structure: Structure


class VolumeRow(RegionRow, kw_only=True):
    """A row of ``volumes.tsv``."""

    volume_mm3: Annotated[
        Figure,
        means(
            "Voxels in the mask times the volume of a voxel; for an outside tool's "
            'subdivisions, on its own grid.'
        ),
    ] = None
    reported_mm3: Annotated[
        Figure, means("The method's own figure, which counts partial voxels.")
    ] = None
    icv_mm3: Annotated[
        Figure,
        means(
            'Intracranial volume from the locating network, trained on DLMUSE labels. '
            'Undefined if the scan is stripped, or does not show the whole skull as it was.'
        ),
    ] = None
    status: Status
    reported_icv_mm3: Annotated[
        Figure,
        means(
            "The method's own intracranial volume, which each defines differently. Undefined "
            'where icv_mm3 is.'
        ),
    ] = None
    version: Annotated[
        str | None, means("The method's version; after + comes a digest of its files.")
    ] = None


class MetricRow(RegionRow, kw_only=True):
    """A row of ``metrics.tsv``."""

    reference: Annotated[
        str, means('What the method is compared with: manual, staple or another method.')
    ]
    dice: Annotated[Figure, means('Twice the overlap over the sum of both volumes.')] = None
    jaccard: Annotated[Figure, means('The overlap over the union.')] = None
    hd95_mm: Annotated[
        Figure, means('The 95th percentile of the surface distances in both directions, pooled.')
    ] = None
    assd_mm: Annotated[
        Figure, means('The mean of the surface distances in both directions, pooled.')
    ] = None
    volume_difference: Annotated[
        Figure, means('2 (A - R) / (A + R), for the volumes of method A and reference R.')
    ] = None
    precision: Annotated[
        Figure, means("The share of the method's mask that is in the reference.")
    ] = None
    recall: Annotated[
        Figure, means("The share of the reference that is in the method's mask.")
    ] = None
    hd_mm: Annotated[Figure, means('The largest surface distance.')] = None
    hd95_directed_mm: Annotated[
        Figure, means('The larger of the two directed 95th percentiles.')
    ] = None
    average_hd_mm: Annotated[
        Figure,
        means(
            "The mean distance from all of one mask's voxels to the other mask, averaged over "
            'both directions.'
        ),
    ] = None
    volumetric_similarity: Annotated[Figure, means('1 - |A - R| / (A + R).')] = None
    method_voxels: Annotated[Count, means("Voxels in the method's mask.")] = None
    reference_voxels: Annotated[Count, means('Voxels in the reference.')] = None
    true_positive_voxels: Annotated[Count, means('Voxels in both.')] = None
    false_positive_voxels: Annotated[Count, means("Voxels in the method's mask only.")] = None
    false_negative_voxels: Annotated[Count, means('Voxels in the reference only.')] = None
    success: Annotated[
        Count, means('1 if the method gave a mask that is not empty, otherwise 0.')
    ] = None
    in_reference: Annotated[
        Count, means('1 if the method voted in this consensus, which flatters its scores.')
    ] = None
    loo_dice: Annotated[Figure, means(LEFT_OUT.format('dice'))] = None
    loo_jaccard: Annotated[Figure, means(LEFT_OUT.format('jaccard'))] = None
    loo_hd95_mm: Annotated[Figure, means(LEFT_OUT.format('hd95_mm'))] = None
    loo_assd_mm: Annotated[Figure, means(LEFT_OUT.format('assd_mm'))] = None
    loo_volume_difference: Annotated[Figure, means(LEFT_OUT.format('volume_difference'))] = None
    status: Status


class QualityRow(Row, kw_only=True):
    """A row of ``quality.tsv``."""

    hemi: Hemi
    flag: Annotated[str, means('pass; check, look at it before using it; or fail, do not use it.')]
    reason: Annotated[str, means('Why the side has this flag.')]
    predicted_dice: Annotated[
        Figure, means('The Dice that the headline mask is expected to have with a tracing.')
    ] = None
    method: Annotated[
        str, means('The method of the headline mask, which is what the flag judges.')
    ]
    agreement_dice: Annotated[
        Figure, means("The headline mask's median Dice with the other methods.")
    ] = None
    uncertainty: Annotated[
        Figure, means("One minus the Dice that the network's own probabilities imply.")
    ] = None
    locating_residual_mm: Annotated[
        Figure, means('How far the located template coordinates are from one affine.')
    ] = None
    asymmetry: Annotated[
        Figure, means('2 (L - R) / (L + R), for the volumes of the headline mask.')
    ] = None
    finding: Annotated[
        str | None, means('What is unusual about the anatomy, as opposed to doubt of the outline.')
    ] = None
    # The flags and reasons that concern the scan itself, and so outlast a correction by hand.
    scan_concerns: tuple[tuple[str, str], ...] = ()


class RaterRow(RegionRow, kw_only=True):
    """A row of ``raters.tsv``."""

    sensitivity: Annotated[
        Figure, means("STAPLE's estimate of the share of the structure that the rater marks.")
    ] = None
    specificity: Annotated[
        Figure, means("STAPLE's estimate of the share of the region's rest that it leaves.")
    ] = None
    status: Annotated[str, means('ok, or why the rater was left out of the consensus.')]


class ImageQualityRow(Row, kw_only=True):
    """A row of ``image_quality.tsv``."""

    ncr: Annotated[
        Figure,
        means('Noise to contrast: the SD of noise in white matter over its difference from grey.'),
    ] = None
    cjv: Annotated[
        Figure,
        means('Coefficient of joint variation: the SDs of white and grey, summed, over that.'),
    ] = None
    icr: Annotated[
        Figure,
        means('Inhomogeneity to contrast: the SD of a smooth field in the brain, over that.'),
    ] = None
    res_mm: Annotated[Figure, means('The root mean square of the three voxel edges.')] = None
    composite: Annotated[
        Figure, means("Our own summary, not CAT12's: about 1 for a good 1 mm T1w; more is worse.")
    ] = None


class ScanTables(Struct, kw_only=True):
    """One scan's rows of the tables that every run fills."""

    volumes: list[VolumeRow]
    metrics: list[MetricRow]
    quality: list[QualityRow]
    image_quality: list[ImageQualityRow]
    raters: list[RaterRow]
