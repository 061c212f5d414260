"""What a segmenter is given and what it must give back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import STRUCTURES, Region
from hipseg_bids.measures.results import Result, Segmentation


class Segmenter(ABC):
    """One method of labelling the hippocampus."""

    name: str
    description: str  # a sentence or two for the methods text
    citations: tuple[str, ...] = ()
    contrasts: tuple[str, ...] = ('T1w',)
    structures: tuple[str, ...] = STRUCTURES
    parts: Mapping[Region, int] = MappingProxyType({})  # the values of its subdivisions
    mem_gb: float = 0.4

    @property
    @abstractmethod
    def version(self) -> str:
        """Name the code and weights; a result is reused only while this stays the same."""

    @abstractmethod
    def segment(self, scan: Scan, threads: int = 1) -> Segmentation:
        """Label ``scan`` on its own grid, or raise :class:`~hipseg_bids.errors.DataError`."""

    def result(self, outcome: Segmentation | str) -> Result:
        """Wrap a segmentation, or the cause of there being none."""
        return Result.of(self.name, self.version, outcome, self.structures, dict(self.parts))
