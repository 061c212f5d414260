"""What one method made of one scan."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hipseg_bids.imaging.patches import NOWHERE, Patch
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS, OK, STRUCTURES, Region

NOTHING_FOUND = 'no hippocampus was found on this side'


@dataclass(frozen=True)
class Segmentation:
    """Labels on the scan's grid, with the method's own figures."""

    labels: Patch
    parts: Patch | None = None
    reported_mm3: dict[Region, float] = field(default_factory=dict)
    doubt: dict[str, float] = field(default_factory=dict)  # of each side's hippocampus, 0 to 1
    part_mm3: dict[Region, float] = field(default_factory=dict)  # at the tool's own resolution
    icv_mm3: float | None = None
    version: str | None = None  # if the output itself says
    probabilities: dict[str, Patch] = field(default_factory=dict)  # of each side's hippocampus


@dataclass(frozen=True)
class Result:
    """A method's segmentation, if it has one, and for each side ``ok`` or why it failed."""

    method: str
    version: str
    segmentation: Segmentation | None
    status: dict[str, str]
    structures: tuple[str, ...]
    parts: dict[Region, int]
    # Those of the parts that an extra added: each one's mask, or the cause of there being none.
    added: dict[Region, Patch | str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        method: str,
        version: str,
        outcome: Segmentation | str,
        structures: tuple[str, ...] = STRUCTURES,
        parts: dict[Region, int] | None = None,
    ) -> Result:
        """Judge a method by its masks. An ``outcome`` in words is the cause of a failure."""
        if isinstance(outcome, str):
            segmentation, status = None, dict.fromkeys(HEMIS, outcome)
        else:
            found = {hemi: LABELS[hemi, HIPPOCAMPUS] in outcome.labels.data for hemi in HEMIS}
            segmentation, version = outcome, outcome.version or version
            status = {hemi: OK if found[hemi] else NOTHING_FOUND for hemi in HEMIS}
        return cls(method, version, segmentation, status, structures, parts or {})

    @property
    def cause(self) -> str | None:
        """Say why the method failed, or give None if it has a mask of at least one side."""
        return None if OK in self.status.values() else self.status[HEMIS[0]]

    @property
    def regions(self) -> list[Region]:
        """List what the method labels, subdivisions aside."""
        return [(hemi, structure) for structure in self.structures for hemi in HEMIS]

    def status_of(self, region: Region) -> str:
        """Give ``ok``, or the cause of there being no mask of a structure or subdivision."""
        side, added = self.status[region[0]], self.added.get(region)
        return added if side == OK and isinstance(added, str) else side

    def mask(self, region: Region) -> Patch:
        """Give one structure or subdivision, which is empty where the method failed."""
        if region not in self._masks:
            self._masks[region] = self._select(region)
        return self._masks[region]

    @cached_property
    def _masks(self) -> dict[Region, Patch]:
        return {}

    def _select(self, region: Region) -> Patch:
        if self.segmentation is None or self.status_of(region) != OK:
            return Patch(np.zeros((0, 0, 0), bool), NOWHERE)
        if isinstance(added := self.added.get(region), Patch):
            return added
        if self.segmentation.parts is not None and region in self.parts:
            return self.segmentation.parts.select(self.parts[region])
        return self.segmentation.labels.select(LABELS[region])
