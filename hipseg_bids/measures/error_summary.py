"""A cohort's error maps: their mean, and each scan's errors in front of and behind the middle."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from hipseg_bids.imaging.grids import Volume

Row = dict[str, Any]


class ErrorSummary:
    """Sums of maps that share a 1 mm RAS grid, whose middle is the midline.

    Each scan leaves only its profile along y, so memory hardly grows with the cohort.
    """

    def __init__(self, template: Volume) -> None:
        self.template = template
        middle = len(template.data) // 2
        self.halves = {'L': slice(None, middle), 'R': slice(middle, None)}
        self._sums: dict[str, np.ndarray] = {}
        self._profiles: list[tuple[Row, np.ndarray]] = []
        self._references: dict[str, dict[str, np.ndarray]] = {'L': {}, 'R': {}}

    def add(self, keys: Row, layers: np.ndarray, sides: tuple[str, ...]) -> None:
        """Take one method's false positives, false negatives and reference on one scan."""
        total = self._sums.setdefault(keys['method'], np.zeros_like(layers))
        for hemi, half in ((hemi, self.halves[hemi]) for hemi in sides):
            total[half] += layers[half]
            profile = layers[half].sum(axis=0).sum(axis=1)
            if profile[:, 2].any():
                self._profiles.append((keys | {'hemi': hemi}, profile))
                self._references[hemi][keys['scan']] = profile[:, 2]

    def count(self, method: str, hemi: str) -> int:
        return sum((keys['method'], keys['hemi']) == (method, hemi) for keys, _ in self._profiles)

    def means(self) -> dict[str, np.ndarray]:
        """Average each method's layers, each side over the scans that have it."""
        means = {method: total.copy() for method, total in self._sums.items()}
        for method, mean in means.items():
            for hemi, half in self.halves.items():
                mean[half] /= max(self.count(method, hemi), 1)
        return means

    def centres(self) -> dict[str, float]:
        """Give the y index of the centre of gravity of each side's mean reference."""
        totals = {hemi: sum(scans.values()) for hemi, scans in self._references.items() if scans}
        steps = np.arange(self.template.data.shape[1])
        return {hemi: float(np.average(steps, weights=total)) for hemi, total in totals.items()}

    def rows(self) -> Iterator[Row]:
        centres = self.centres()
        for keys, profile in self._profiles:
            anterior = np.arange(len(profile)) > centres[keys['hemi']]
            for part, chosen in ('anterior', anterior), ('posterior', ~anterior):
                positive, negative, _ = profile[chosen].sum(axis=0).tolist()
                yield keys | {
                    'part': part,
                    'false_positive_mm3': round(positive, 1),
                    'false_negative_mm3': round(negative, 1),
                }
