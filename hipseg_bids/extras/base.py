"""What an extra declares: its step, its files, its tables and its part of the page.

An extra's module is imported by every run, so it imports slow libraries inside its methods.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import msgspec

from hipseg_bids.files import file_checksum
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.discovery import Selection
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.results import Result
from hipseg_bids.measures.rows import Row
from hipseg_bids.outputs.record import Part, Record, Scoring, rounded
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
    kept_files: Sequence[str] = ()  # those of the result so far that still hold, its figure too
    passed_on: Any = None  # what compute hands to revise in the same run, outside the record


@dataclass(frozen=True)
class Materials:
    """What an extra's result so far rests on, besides its content."""

    output_dir: Path
    inputs: Sequence[Path] = ()  # those that can be found now
    checksums: Mapping[str, str] = field(
        default_factory=dict
    )  # of its files, as they were written
    computed: Product[Any] | None = None  # by this run's step

    def is_intact(self, *names: str) -> bool:
        """Tell whether these files of the result are still as an earlier run wrote them."""
        paths = {name: self.output_dir / name for name in names}
        return all(
            path.is_file() and file_checksum(path) == self.checksums.get(name)
            for name, path in paths.items()
        )


@dataclass(frozen=True)
class Masks:
    """Every result that counts for a scan, from this run or an earlier one."""

    source: Source
    scan: Scan
    results: Mapping[str, Result]  # by method, with the consensus and the manual labels
    headline: Result  # a person's edit, if there is one
    scoring: Scoring
    unscored: Sequence[str]
    record: Record  # the new one, which has its methods and its edit so far
    draws: bool  # whether a figure would be written
    materials: Materials  # of the extra that is being revised

    @property
    def with_edit(self) -> dict[str, Result]:
        """Give the results, and a person's edit among them."""
        return {**self.results, self.headline.method: self.headline}


class Extra(Generic[OwnRequest, Content]):
    """A per-scan output besides the masks. A subclass overrides only what it needs.

    One that works from the scan has :meth:`plan` and :meth:`compute`, which runs as a cached
    step. One that works from the masks has :meth:`revise`. One that a scan can have several
    of, such as one for each template, has :meth:`plan_items` in place of :meth:`plan`. Each item
    is then a result of its own, which is kept, replaced or set aside alone.
    """

    name: str  # that of its module, and after a hyphen that of its item
    item = ''
    title: str  # what messages call its result
    content_type: type[Content]
    tables: tuple[RowTable, ...] = ()
    person_table: RowTable | None = None  # filled from all of a person's scans together
    figure_desc: str = ''  # the desc in the name of its figure
    follows_masks = False  # whether it has revise
    follows_inputs_of: str | None = None  # a method without whose inputs it does not count
    is_rounded = True  # whether the numbers of its content are cut to six decimals
    fails_the_run = True  # whether a scan without its result makes the exit code 1

    def plan(self, selection: Selection) -> Mapping[Source, OwnRequest] | None:
        """Check the run's settings and inputs, before any work, and say what to do on each scan.

        Returns None if the run does not ask for this extra. Earlier results then stay.
        """
        return None

    def plan_items(self, selection: Selection) -> Mapping[str, Mapping[Source, OwnRequest]]:
        """Plan each item that the run asks for. Names hold letters, digits, ``_`` and ``-``."""
        return {}

    def for_item(self, item: str) -> Self:
        """Give the extra that stands for one item."""
        own = copy.copy(self)
        own.item, own.name, own.title = item, f'{self.name}-{item}', f'{self.title} {item}'
        own.figure_desc = f'{self.figure_desc}+{item}'.replace('_', '+').replace('-', '++')
        return own

    def compute(self, scan: Scan, source: Source, request: OwnRequest) -> Product[Content]:
        """Work on a scan whose head was found, or raise :class:`~hipseg_bids.errors.DataError`."""
        raise NotImplementedError

    def failure(self, request: OwnRequest, cause: str) -> Content:
        """Give the content that stands for a failed :meth:`compute`."""
        raise NotImplementedError

    def subdivide(self, result: Result, scan: Scan | None) -> Result:
        """Add parts to a method's result, before it is measured and other extras see it.

        They get rows in ``volumes.tsv``. ``scan`` is None if it could not be read.
        """
        return result

    def revise(self, content: Content | None, masks: Masks) -> Product[Content] | None:
        """Remake the result whenever the masks are written, or give None if there can be none.

        ``content`` is that of :meth:`compute`, from this run or an earlier one.
        """
        raise NotImplementedError

    def catch_up(
        self, content: Content, record: Record, materials: Materials
    ) -> tuple[Content, str | None]:
        """Follow masks that have changed since :meth:`revise`, without writing or the scan.

        The group level calls this, since an edit can be saved or deleted, and a method set aside,
        after the participant level. It gives the content, and any notice for the user.
        """
        return content, None

    def rows(self, content: Content) -> Sequence[Sequence[Row]]:
        """Give the scan's rows of each of ``tables``."""
        return ()

    def section(self, content: Content, figure: str | None) -> PageSection | None:
        """Give its part of the person's page; ``figure`` names its figure if that was written."""
        return None

    def warning(self, content: Content) -> str | None:
        """Give what the terminal should say of this scan."""
        return None

    def answer(self, content: Content) -> str | None:
        """Give a result that the terminal shows, if the run asked for this extra."""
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

    def encoded(self, content: Content) -> msgspec.Raw:
        """Give this extra's content as a record holds it."""
        return msgspec.Raw(msgspec.json.encode(rounded(content) if self.is_rounded else content))

    def content_of(self, record: Record) -> Content | None:
        """Read this extra's content from a record."""
        entry = record.extras.get(self.name)
        return msgspec.json.decode(entry.content, type=self.content_type) if entry else None
