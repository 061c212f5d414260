"""The order of sessions, as far as their labels make it plain."""

from __future__ import annotations

import re
from contextlib import suppress

from hipseg_bids.inputs.age_and_sex import YEARS_PER_UNIT

SCREENING = re.compile(r'sc|scr|screen(ing)?|scmri')
BASELINE = re.compile(r'bl|bsl|bas|base|baseline(?!\d).*|initial')
BEFORE = re.compile(r'(pre|before).*')
AFTER = re.compile(r'(post|after|follow|fu\d*$|final$|end$).*|.*followup.*')
SEQUENCES = (
    ('test', 'retest'),
    ('scan', 'rescan'),
    ('pre', 'mid', 'post'),
    ('pre', 'during', 'post'),
    ('first', 'second', 'third', 'fourth', 'fifth'),
    ('one', 'two', 'three', 'four', 'five'),
    ('i', 'ii', 'iii', 'iv', 'v'),
    ('followup', 'followup2', 'followup3'),
    ('fu', 'fu2', 'fu3'),
)
# These hold numbers that do not count visits: a field strength, a place, or a date that ends
# with its year.
NOT_COUNTING = re.compile(
    r'.*\dt(esla)?|.*(site|scanner|cent(er|re)).*|(?!(19|20)\d\d[01]\d)\D*[0-3]\d{3}(19|20)\d\d'
)


def is_earlier(label: str, other: str) -> bool:
    """Tell whether the labels alone show that one session came before another.

    It is false both ways round when they do not show the order.

    >>> is_earlier('ses-bl', 'ses-m12'), is_earlier('ses-6mo', 'ses-2y')
    (True, True)
    >>> is_earlier('ses-drug', 'ses-placebo'), is_earlier('ses-placebo', 'ses-drug')
    (False, False)
    """
    a, b = (each.lower().removeprefix('ses-') for each in (label, other))
    for sequence in SEQUENCES:
        with suppress(ValueError):
            return sequence.index(a) < sequence.index(b)
    if re.sub(r'\d+', '0', a) == re.sub(r'\d+', '0', b):
        counting = not (NOT_COUNTING.fullmatch(a) or NOT_COUNTING.fullmatch(b))
        return counting and _numbers(a) < _numbers(b)
    elapsed = _elapsed(a), _elapsed(b)
    if elapsed[0] is not None and elapsed[1] is not None:
        return elapsed[0] < elapsed[1]
    if SCREENING.fullmatch(a):
        return not SCREENING.fullmatch(b)
    if BASELINE.fullmatch(a):
        starts = any(kind.fullmatch(b) for kind in (SCREENING, BASELINE, BEFORE))
        return not starts and _numbers(b) != [0]
    return bool(BEFORE.fullmatch(a) and not BEFORE.fullmatch(b) and (AFTER.match(b) or elapsed[1]))


def _numbers(label: str) -> list[int]:
    return [int(digits) for digits in re.findall(r'\d+', label)]


def _elapsed(label: str) -> float | None:
    """Give the years that a label such as m12 or 2y stands for."""
    if match := re.fullmatch(r'([a-z]*)(\d+)([a-z]*)', re.sub('followup|fu|post', '', label)):
        unit = match[1] + match[3]
        if unit in YEARS_PER_UNIT and unit != 'a':  # 1a and a1 are numberings
            return int(match[2]) * YEARS_PER_UNIT[unit]
    return None
