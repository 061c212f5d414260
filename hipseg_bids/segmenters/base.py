"""What a segmenter is given and what it must give back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import STRUCTURES, Region
from hipseg_bids.measures.lineage import MethodDescription
from hipseg_bids.measures.results import Result, Segmentation


class Segmenter(ABC):
    """One method of labelling the hippocampus."""

    name: str
    description: str  # a sentence or two for the methods text
    citations: tuple[str, ...] = ()
    contrasts: tuple[str, ...] = ('T1w',)
    structures: tuple[str, ...] = STRUCTURES
    parts: Mapping[Region, int] = MappingProxyType({})  # the values of its subdivisions
    trained_on: tuple[str, ...] = ()  # data sets
    descends_from: tuple[str, ...] = ()  # tools whose output it learnt from or starts from
    mem_gb: float = 0.4

    @property
    @abstractmethod
    def version(self) -> str:
        """Name the code and weights."""

    @property
    def fingerprint(self) -> str:
        """Give what must stay the same for a result to be reused."""
        return self.version

    def check(self) -> str:
        """Say how it would run here, or raise :class:`~hipseg_bids.errors.MissingInputError`."""
        return 'installed'

    @abstractmethod
    def segment(self, scan: Scan, threads: int = 1) -> Segmentation:
        """Label ``scan`` on its own grid, or raise :class:`~hipseg_bids.errors.DataError`."""

    def describe(self) -> MethodDescription:
        """Give what a scan's record says of this method."""
        lists = map(tuple, (self.citations, self.trained_on, self.descends_from))
        return MethodDescription(self.description, *lists)

    def result(self, outcome: Segmentation | str) -> Result:
        """Wrap a segmentation, or the cause of there being none."""
        return Result.of(self.name, self.version, outcome, self.structures, dict(self.parts))
