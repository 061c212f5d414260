"""Setting one scan's volumes against the norms, or saying why that cannot be done."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

from hipseg_bids.errors import in_words
from hipseg_bids.imaging.head_size import HeadSize
from hipseg_bids.labels import SIDE_NAMES, Region
from hipseg_bids.measures.norms import (
    ALL_MEASURES,
    ASYMMETRY,
    Conditions,
    HeadUse,
    Measure,
    Norms,
    covers,
    sides_of,
    value_of,
)
from hipseg_bids.versions import weights_of

HEAD_MARGIN = 1.07  # how far a head may lie beyond the reference's smallest and largest
HEAD_PHRASES = {
    HeadUse.COVARIATE: 'head size',
    HeadUse.RATIO: 'ratio to head size, as the scan is scaled to a template',
}


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """What centiles need of one scan.

    Attributes
    ----------
    method, version
        Those of the automatic headline method.
    volumes
        The headline volumes in mm³, by side and structure.
    unusable
        By side, why no reference can give it a centile.
    unlike_norms
        By side, why only a study's own controls can.
    to_check
        The sides that are flagged check.
    """

    method: str
    version: str
    volumes: Mapping[Region, float]
    head: HeadSize = field(default_factory=HeadSize)
    voxel_mm: float = 1.0
    unusable: Mapping[str, str] = field(default_factory=dict)
    unlike_norms: Mapping[str, str] = field(default_factory=dict)
    to_check: tuple[str, ...] = ()

    def keeping(self, sides: Collection[str]) -> Sizes:
        """Withhold all but the ``sides`` that the user has neither excluded nor rejected."""
        causes = {
            hemi: f'the {word} side is excluded or rejected'
            for hemi, word in SIDE_NAMES.items()
            if hemi not in sides
        }
        return replace(self, unusable={**self.unusable, **causes})

    def problem(self, measure: Measure) -> str | None:
        """Say why a measure has no value that could be compared with anyone's."""
        structure, name = measure
        for hemi in sides_of(name):
            if hemi in self.unusable:
                return self.unusable[hemi]
            if not self.volumes.get((hemi, structure)):
                return f'there is no mask of the {SIDE_NAMES[hemi]} {structure}'
        return None


@dataclass(frozen=True)
class Centile:
    """One measure of one scan against a reference. It has either a ``z`` or a ``reason``.

    Attributes
    ----------
    measure
        L, R, total or asymmetry.
    value
        The volume in mm³, or the asymmetry 2 (L - R) / (L + R), if there is a usable one.
    z_error
        The standard error of ``z``, where the shipped norms gave it.
    """

    structure: str
    measure: str
    value: float | None = None
    z: float | None = None
    z_error: float | None = None
    reference: str | None = None
    reason: str | None = None

    @property
    def centile(self) -> float | None:
        """Give the per cent of healthy people whose value is lower."""
        return None if self.z is None else _per_cent(self.z)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Give the 95 % interval of the centile."""
        if self.z is None or self.z_error is None:
            return None
        return _per_cent(self.z - 1.96 * self.z_error), _per_cent(self.z + 1.96 * self.z_error)


@dataclass(frozen=True)
class ScanCentiles:
    """One scan against the shipped norms. ``scan['hippocampus', 'total']`` gives a centile."""

    name: str
    norms: Norms
    sizes: Sizes
    conditions: Conditions | None  # None without an age
    undated: bool  # whether the age is the first visit's, for want of its own
    centiles: list[Centile]  # in the order of ALL_MEASURES

    def __getitem__(self, measure: Measure) -> Centile:
        return self.centiles[ALL_MEASURES.index(measure)]

    @property
    def reasons(self) -> list[str]:
        """List the distinct reasons why a measure has no centile."""
        return list(dict.fromkeys(each.reason for each in self.centiles if each.reason))


def score(norms: Norms, sizes: Sizes, conditions: Conditions | str) -> list[Centile]:
    """Give a centile, or the reason for none, for each structure and measure.

    Parameters
    ----------
    norms
        The reference.
    sizes
        The scan's volumes.
    conditions
        The person's age, sex and head size, or why the age is not known.
    """
    centiles = []
    for measure in ALL_MEASURES:
        problem = sizes.problem(measure)
        value = None if problem else value_of(measure, sizes.volumes)
        reason = problem or _why_not_covered(norms, sizes, conditions, measure[1])
        if reason or value is None or isinstance(conditions, str):
            centiles.append(Centile(*measure, value, reason=reason))
            continue
        expected = norms.expect(measure, conditions)
        z, reference = expected.z(value), _reference(norms, conditions, measure[1])
        centiles.append(Centile(*measure, value, z, expected.z_error(z), reference))
    return centiles


def _why_not_covered(
    norms: Norms, sizes: Sizes, conditions: Conditions | str, name: str
) -> str | None:
    if sizes.method != norms.method:
        return f'the norms are those of {norms.method}, and do not hold for {sizes.method}'
    if weights_of(sizes.version) != norms.weights:
        return (
            f'the norms do not hold for version {sizes.version} of {norms.method}; '
            'run the participant level again'
        )
    if unlike := [
        sizes.unlike_norms[hemi] for hemi in sides_of(name) if hemi in sizes.unlike_norms
    ]:
        return unlike[0]
    if isinstance(conditions, str):
        return conditions
    if not covers(norms.ages, conditions.age):
        return f'the norms cover only the ages {norms.ages[0]} to {norms.ages[1]}'
    (smallest, largest), head = norms.head_mm3, conditions.head_mm3
    if head and conditions.head_use(name) is HeadUse.COVARIATE:
        beyond = not smallest / HEAD_MARGIN < head < largest * HEAD_MARGIN
        advice = 'the scan may have been rescaled'
        return f'the norms cover no head of {head / 1000:,.0f} ml; {advice}' if beyond else None
    return None


def _reference(norms: Norms, conditions: Conditions, name: str) -> str:
    terms = ['age', *['sex'] * bool(conditions.sex)]
    if name != ASYMMETRY and conditions.head_mm3:
        terms.append(HEAD_PHRASES[conditions.head_use(name)])
    return f'{norms.name} norms for {norms.method} ({norms.people} people), by {in_words(terms)}'


def _per_cent(z: float) -> float:
    return 100 * NormalDist().cdf(z)
