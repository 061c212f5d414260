"""What an extra declares: its step, its files, its tables and its part of the page.

An extra's module is imported by every run, so it imports slow libraries inside its methods.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.record import Part, Record, Scoring
from hipseg_bids.outputs.tables import RowTable
from hipseg_bids.reports.page_section import PageSection

Content = TypeVar('Content', bound=Part)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What an extra is asked to do on one scan. Its step is redone when this changes."""

    inputs: tuple[Path, ...] = ()  # the result counts while these are unchanged
    also_reads: tuple[Path, ...] = ()  # a change in these only makes the step run again
    mem_gb: float = 0.5


OwnRequest = TypeVar('OwnRequest', bound=Request)


@dataclass(frozen=True)
class Product(Generic[Content]):
    """What an extra made of one scan. Files are named relative to the output folder."""

    content: Content  # goes into the scan's record
    files: dict[str, bytes] = field(default_factory=dict)
    figure: str | None = None  # SVG
    shared_files: dict[str, bytes] = field(default_factory=dict)  # the same for every scan
    cause: str | None = None  # why it is not finished


@dataclass(frozen=True)
class Masks:
    """Every result that counts for a scan, from this run or an earlier one."""

    source: Source
    scan: Scan
    results: Mapping[str, Result]  # by method, with the consensus and the manual labels
    headline: Result  # a person's edit, if there is one
    scoring: Scoring
    unscored: Sequence[str]


class Extra(Generic[OwnRequest, Content]):
    """A per-scan output besides the masks. A subclass overrides only what it needs.

    One that works from the scan has :meth:`plan` and :meth:`compute`, which runs as a cached
    step. One that works from the masks has :meth:`revise`.
    """

    name: str  # that of its module
    title: str  # what messages call its result
    content_type: type[Content]
    tables: tuple[RowTable, ...] = ()
    person_table: RowTable | None = None  # filled from all of a person's scans together
    figure_desc: str = ''  # the desc in the name of its figure
    follows_masks = False  # whether it has revise
    follows_inputs_of: str | None = None  # a method without whose inputs it does not count
    fails_the_run = True  # whether a scan without its result makes the exit code 1

    def plan(self, selection: Selection) -> Mapping[Source, OwnRequest] | None:
        """Check the run's settings and inputs, before any work, and say what to do on each scan.

        Returns None if the run does not ask for this extra. Earlier results then stay.
        """
        return None

    def compute(self, scan: Scan, source: Source, request: OwnRequest) -> Product[Content]:
        """Work on a scan whose head was found, or raise :class:`~hipseg_bids.errors.DataError`."""
        raise NotImplementedError

    def failure(self, request: OwnRequest, cause: str) -> Content:
        """Give the content that stands for a failed :meth:`compute`."""
        raise NotImplementedError

    def revise(self, content: Content | None, masks: Masks) -> Product[Content] | None:
        """Remake the result whenever the masks are written, or give None if there can be none.

        ``content`` is that of :meth:`compute`, from this run or an earlier one.
        """
        raise NotImplementedError

    def rows(self, content: Content) -> Sequence[Sequence[Row]]:
        """Give the scan's rows of each of ``tables``."""
        return ()

    def section(self, content: Content, figure: str | None) -> PageSection | None:
        """Give its part of the person's page; ``figure`` names its figure if that was written."""
        return None

    def warning(self, content: Content) -> str | None:
        """Give what the terminal should say of this scan."""
        return None

    def methods_text(self, content: Content) -> tuple[str, tuple[str, ...]]:
        """Give its sentences of the methods text, and the works that they cite."""
        return '', ()

    def variants(self, content: Content) -> Mapping[str, str]:
        """Name what should be alike for all scans, such as ``{'engines': 'spm12'}``."""
        return {}

    def person_rows(self, records: Sequence[Record]) -> Sequence[Row]:
        """Give the rows of ``person_table`` from all of one person's records."""
        return ()

    def person_section(self, rows: Sequence[Row]) -> PageSection | None:
        """Give the part of the person's page that shows those rows."""
        return None

    def content_of(self, record: Record) -> Content | None:
        """Read this extra's content from a record."""
        entry = record.extras.get(self.name)
        return msgspec.json.decode(entry.content, type=self.content_type) if entry else None
