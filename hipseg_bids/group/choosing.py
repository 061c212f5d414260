"""Which scan stands for each visit and each person, and why."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from hipseg_bids.errors import listed
from hipseg_bids.group.gathering import ScanSummary
from hipseg_bids.inputs.timeline import Preference, Timeline, in_order_of_preference, is_enhanced
from hipseg_bids.labels import EDITED, HEMIS

SHARED_FILE = 'the same file is under another person'
OTHER_SPACE = "the scan is not in the study's space"
UNKNOWN_ORDER = 'the order of the sessions is not known'


@dataclass
class Choices:
    """The scans that count.

    Attributes
    ----------
    analysed
        Each person's one scan, for those who have one.
    by_visit
        Each visit's best scan, in each person's order of time. It may be one that is set aside.
    reasons
        For every scan, why it is analysed or not.
    set_aside
        The scans whose volumes are not the person's own, or not comparable with the rest.
    left_out
        For each person without an analysed scan, the cause and its particulars.
    """

    analysed: list[str] = field(default_factory=list)
    by_visit: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, tuple[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def choose_scans(
    scans: Sequence[ScanSummary],
    sides: pd.DataFrame,
    timelines: Mapping[str, Timeline],
    bids_dir: Path,
) -> Choices:
    """Choose the best scan of each visit, and analyse that of each person's first.

    Parameters
    ----------
    scans
        Those of one contrast.
    sides
        Indexed by scan, with the counts of its ``usable`` sides and of those flagged ``check``.
    timelines
        By person.
    bids_dir
        The data set, whose sidecars may say that contrast was given.
    """
    choices, visits = Choices(), defaultdict(list)
    _set_aside_other_spaces(scans, choices)
    _set_aside_shared_files(scans, choices)
    for scan in scans:
        visits[scan.participant_id, scan.session_id].append(scan)
    counts = sides.to_dict('index')
    for person, timeline in timelines.items():
        own = [visits[person, session] for session in timeline.sessions]
        best = [_best_of(each, counts, bids_dir, choices) for each in own]
        choices.by_visit += [name for name, _ in best]
        # The user has said that repeats do not differ, so any of them may stand for the person.
        repeated = any(scan.retest == 'session' for each in own for scan in each)
        _choose_first(person, best, timeline.first_is_known, repeated, choices)
    return choices


def _choose_first(
    person: str, best: list[tuple[str, str]], known: bool, repeated: bool, choices: Choices
) -> None:
    (first, why), *later = best
    for name, _ in later:
        choices.reasons[name] = 'it is of a later session' if known else UNKNOWN_ORDER
    if not (known or repeated):
        choices.reasons[first] = UNKNOWN_ORDER
        choices.left_out[person] = UNKNOWN_ORDER, listed([name for name, _ in best])
    elif first in choices.set_aside:
        choices.left_out[person] = choices.set_aside[first], first
    else:
        choices.analysed.append(first)
        visit = ' of the first session' if known else ' of the repeat that is first by name'
        choices.reasons[first] = why.format(visit if later else '')
    for name, _ in best:
        choices.reasons[name] = choices.set_aside.get(name) or choices.reasons[name]


def _best_of(
    scans: list[ScanSummary], counts: dict[str, dict], bids_dir: Path, choices: Choices
) -> tuple[str, str]:
    """Give a visit's best scan with a phrase that says why, and note why the others lost."""
    if len(scans) == 1:
        return scans[0].scan, 'it is the only scan{}'
    preferences = {}
    for scan in scans:
        usable, check = (counts[scan.scan][key] for key in ('usable', 'check'))
        folder = bids_dir / scan.participant_id / (scan.session_id or '') / 'anat'
        preferences[scan.scan] = Preference(
            is_set_aside=scan.scan in choices.set_aside,
            has_no_usable_side=not usable,
            is_enhanced=is_enhanced(scan.scan, folder / f'{scan.scan}_{scan.contrast}.json'),
            unusable_sides=len(HEMIS) - usable,
            sides_to_check=check,
            is_unedited=scan.headline != EDITED,
        )
    best, *others = in_order_of_preference(preferences)
    for name in others:
        cause = choices.set_aside.get(name) or preferences[name].shortcoming(preferences[best])
        choices.reasons[name] = f'{cause}, so {best} stands for this visit'
    if preferences[best] == preferences[others[0]]:
        return best, 'it is the first by name of the equally good scans{}'
    return best, f'it is the best of the {len(scans)} scans{{}}'


def _set_aside_other_spaces(scans: Sequence[ScanSummary], choices: Choices) -> None:
    """Keep the native scans, unless most people have none; then keep the commonest template's."""
    pairs = sorted({(scan.participant_id, scan.space or '') for scan in scans})
    people, spaces = {person for person, _ in pairs}, Counter(space for _, space in pairs)
    chosen = '' if 2 * spaces[''] >= len(people) else max(sorted(spaces), key=spaces.__getitem__)
    others = [scan.scan for scan in scans if (scan.space or '') != chosen]
    choices.set_aside |= dict.fromkeys(others, OTHER_SPACE)
    if chosen:
        choices.warnings.append(
            f'The analysed scans are in the space {chosen}. Their volumes are those in that '
            "template, and not the people's own."
        )
    if lacking := sorted(people - {person for person, space in pairs if space == chosen}):
        choices.warnings.append(
            "Volumes in a template's space are not a person's own, and different spaces are "
            f'never pooled. These people have no scan in {chosen or "native"} space, and are left '
            f'out of the statistics: {listed(lacking)}.'
        )


def _set_aside_shared_files(scans: Sequence[ScanSummary], choices: Choices) -> None:
    """Leave out every copy of a file that is under two people, since its owner is not known."""
    copies = defaultdict(list)
    for scan in scans:
        copies[scan.sha256].append(scan)
    for same in (same for checksum, same in copies.items() if checksum and len(same) > 1):
        names = [scan.scan for scan in same]
        if len({scan.participant_id for scan in same}) > 1:
            choices.set_aside |= dict.fromkeys(names, SHARED_FILE)
            choices.warnings.append(
                f'The same file is under more than one person: {listed(names)}. These scans are '
                'left out of the statistics; drop the wrong ones with --exclude.'
            )
        elif len({scan.session_id for scan in same}) > 1:
            choices.warnings.append(
                f'The same file is under more than one session: {listed(names)}. Any change or '
                'reliability between them is meaningless; drop the wrong ones with --exclude.'
            )
