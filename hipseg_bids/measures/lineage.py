"""Which raters are not independent, from what each was trained on and descends from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any


def correlated_raters(methods: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Say, for each group of ``methods`` with a common source, what they have in common."""
    by_tool, by_data = defaultdict(list), defaultdict(list)
    for name, entry in methods.items():
        for tool in dict.fromkeys([name, *entry['DescendsFrom']]):
            by_tool[tool].append(name)
        for data in entry['TrainedOn']:
            by_data[data].append(name)
    reasons: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for groups, words in (by_tool, 'a descent from'), (by_data, 'training on'):
        for source, names in groups.items():
            if len(names) > 1:
                reasons[tuple(names)].append(f'{words} {source}')
    return [f'{_listed(names)} share {_listed(shared)}.' for names, shared in reasons.items()]


def unscored_methods(methods: Mapping[str, Mapping[str, Any]], names: Iterable[str]) -> list[str]:
    """List the methods that ``names`` gives, or that were trained on a data set that it gives."""
    named = {name.lower() for name in names}
    return [
        method
        for method, entry in methods.items()
        if named & {word.lower() for word in (method, *entry['TrainedOn'])}
    ]


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f'{", ".join(others)} and {last}' if others else last
