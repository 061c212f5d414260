"""``--controls``: centiles against the study's own controls.

Where the shipped norms hold, the controls shift and scale their z scores. Elsewhere, as for
another method or for children, the controls are the whole reference.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipseg_bids.errors import in_words
from hipseg_bids.group.stats.predictive import predictive_z
from hipseg_bids.measures.centiles import Centile, ScanCentiles
from hipseg_bids.measures.norms import AGE, ALL_MEASURES, ASYMMETRY, BEND, HEAD, SEX, covers
from hipseg_bids.versions import weights_of

MIN_TO_RECALIBRATE = 5  # controls in all, and at a site that gets a mean of its own
MIN_TO_FIT = 10
MIN_TO_BEND = 40  # controls over 40 years old, for the square of age
PRIOR_DF = 5  # the shipped spread counts as so many controls
TERMS = {AGE: 'age', SEX: 'sex', HEAD: 'head size'}


@dataclass(frozen=True)
class Member:
    """A scan of the study. ``is_control`` holds only for the analysed scan of each control."""

    shipped: ScanCentiles
    person: str
    site: str | None
    is_control: bool


@dataclass(frozen=True)
class _Case:
    """One measure of a scan that has a value and an age."""

    index: int
    member: Member
    centile: Centile
    design: np.ndarray
    age: float


Found = dict[int, Centile]  # by the index of the member


def against_controls(members: Sequence[Member], label: str) -> list[list[Centile]]:
    """Give each member's centiles. Those that the controls cannot give stay as they are.

    ``label`` names the controls, as in ``diagnosis=CN``.
    """
    results = [list(member.shipped.centiles) for member in members]
    for place in range(len(ALL_MEASURES)):
        cases = [
            _Case(index, member, centile, conditions.design, conditions.age)
            for index, member in enumerate(members)
            if (centile := member.shipped.centiles[place]).value is not None
            and (conditions := member.shipped.conditions)
        ]
        alike = defaultdict(list)
        for case in cases:
            sizes = case.member.shipped.sizes
            alike[sizes.method, weights_of(sizes.version), sizes.head.scaled].append(case)
        found: Found = {}
        for group in alike.values():
            # Each later reference replaces the earlier for the scans that it can score.
            found |= _fitted(group, label, with_head=False) | _fitted(group, label, with_head=True)
        found |= _recalibrated([case for case in cases if case.centile.z is not None], label)
        for index, centile in found.items():
            results[index][place] = _preferred(centile, results[index][place])
    return results


def _preferred(own: Centile, shipped: Centile) -> Centile:
    scored = (each for each in (own, shipped) if each.z is not None)
    return next(scored, replace(own, reason=f'{shipped.reason}; {own.reason}'))


def _recalibrated(cases: list[_Case], label: str) -> Found:
    if sum(case.member.is_control for case in cases) < MIN_TO_RECALIBRATE:
        return {}
    values = np.array([case.centile.z for case in cases])
    return _by_site(
        cases,
        np.empty((len(cases), 0)),
        values,
        PRIOR_DF,
        lambda case, controls: f'{case.centile.reference}, recalibrated on {controls} ({label})',
    )


def _fitted(cases: list[_Case], label: str, *, with_head: bool) -> Found:
    """Score scans of one method against a regression on their controls alone."""
    if with_head:
        is_volume = cases[0].centile.measure != ASYMMETRY
        cases = [case for case in cases if is_volume and case.member.shipped.sizes.head.mm3]
    controls = [case for case in cases if case.member.is_control]
    if len(controls) < MIN_TO_FIT:
        return {}
    own = np.array([case.design for case in controls])
    columns = [column for column in (AGE, SEX, *[HEAD] * with_head) if _varies(own[:, column])]
    terms = f', by {in_words([TERMS[column] for column in columns])}' if columns else ''
    columns += [BEND] * int(np.count_nonzero(own[:, BEND]) >= MIN_TO_BEND)
    values = np.array([case.centile.value for case in cases])
    found = _by_site(
        cases,
        np.array([case.design[columns] for case in cases]),
        values if cases[0].centile.measure == ASYMMETRY else np.log(values),
        0,
        lambda _, who: f'{who} ({label}){terms}',
    )
    ages = (
        math.floor(min(each.age for each in controls)),
        math.floor(max(each.age for each in controls)),
    )
    reason = f'the controls cover only the ages {ages[0]} to {ages[1]}'
    return found | {
        case.index: replace(case.centile, z=None, reason=reason)
        for case in cases
        if not covers(ages, case.age)
    }


def _varies(column: np.ndarray) -> bool:
    """Tell whether a term can still be fitted when any one control is left out."""
    return len(column) - max(Counter(column.tolist()).values()) > 1


def _by_site(
    cases: list[_Case],
    terms: np.ndarray,
    values: np.ndarray,
    prior_df: float,
    reference: Callable[[_Case, str], str],
) -> Found:
    """Give a site with enough controls a mean of its own, and any other that of all controls."""
    counts = Counter(case.member.site for case in cases if case.member.is_control)
    several = len({case.member.site for case in cases}) > 1
    sites = [site for site, count in counts.items() if site and count >= MIN_TO_RECALIBRATE]
    everyone = f"the study's {counts.total()} controls{' of all sites' * several}"
    pooled = _scores(cases, np.column_stack([np.ones(len(cases)), terms]), values, prior_df)
    scores = {index: (z, everyone) for index, z in pooled.items()}
    if several and sites:
        means = np.array([[case.member.site == site for site in sites] for case in cases])
        kept, design = means.any(axis=1), np.column_stack([means, terms])
        local = [case for case in cases if case.member.site in sites]
        enough = sum(counts[site] for site in sites) + prior_df >= MIN_TO_FIT
        at_site = _scores(local, design[kept], values[kept], prior_df) if enough else {}
        for case in (case for case in local if case.index in at_site):
            site = case.member.site
            scores[case.index] = at_site[case.index], f'the {counts[site]} controls of site {site}'
    found = {}
    for case in (case for case in cases if case.index in scores):
        (z, who), old = scores[case.index], case.centile
        found[case.index] = Centile(
            old.structure, old.measure, old.value, z, None, reference(case, who)
        )
    return found


def _scores(
    cases: list[_Case], design: np.ndarray, values: np.ndarray, prior_df: float
) -> Mapping[int, float]:
    controls = {
        case.member.person: row for row, case in enumerate(cases) if case.member.is_control
    }
    left_out = np.array([controls.get(case.member.person, -1) for case in cases])
    scores = predictive_z(design, values, left_out, prior_df).tolist()
    return {case.index: z for case, z in zip(cases, scores, strict=True) if math.isfinite(z)}
