"""Which raters are not independent, from what each was trained on and descends from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from hipseg_bids.errors import in_words

MARKS = ('scan-', 'person-')  # an adapted model lists these among its data


class MethodDescription(Struct, frozen=True, rename='pascal'):
    """What a record says of a segmenter."""

    text: str  # a sentence or two for the methods text
    citations: tuple[str, ...] = ()
    trained_on: tuple[str, ...] = ()  # data sets
    descends_from: tuple[str, ...] = ()  # tools whose output it learnt from or starts from


def correlated_raters(methods: Mapping[str, MethodDescription]) -> list[str]:
    """Say, for each group of ``methods`` with a common source, what they have in common."""
    by_tool, by_data = defaultdict(list), defaultdict(list)
    for name, entry in methods.items():
        for tool in dict.fromkeys([name, *entry.descends_from]):
            by_tool[tool].append(name)
        for data in (each for each in entry.trained_on if not each.startswith(MARKS)):
            by_data[data].append(name)
    reasons: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for groups, words in (by_tool, 'a descent from'), (by_data, 'training on'):
        for source, names in groups.items():
            if len(names) > 1:
                reasons[tuple(names)].append(f'{words} {source}')
    return [f'{in_words(names)} share {in_words(shared)}.' for names, shared in reasons.items()]


def unscored_methods(methods: Mapping[str, MethodDescription], names: Iterable[str]) -> list[str]:
    """List the methods that ``names`` gives, or that were trained on a data set that it gives."""
    named = {name.lower() for name in names}
    return [
        method
        for method, entry in methods.items()
        if named & {word.lower() for word in (method, *entry.trained_on)}
    ]
