"""What the extras and the measure of change add to a person's page."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class PageSection:
    """A heading over any of a warning, a figure with its caption, a table and a note."""

    title: str
    warning: str = ''
    figure: str | None = None  # an SVG file, relative to the output folder
    caption: str = ''
    headings: tuple[str, ...] = ()
    rows: list[tuple[str | float | None, ...]] = field(default_factory=list)
    decimals: int = 0
    note: str = ''


@dataclass(frozen=True)
class Flip:
    """A figure of two aligned visits, with the labels of their sessions."""

    figure: str
    baseline: str
    later: str


@dataclass
class ChangeSection:
    """A person's change over time. Its ``warnings`` stand at the top of the page."""

    title: str
    warnings: list[str]
    flips: list[Flip]
    answer: str = ''  # the change up to the last visit, in a sentence
    plot: str = ''  # SVG
    headings: tuple[str, ...] = ()
    rows: list[tuple[str | float | None, ...]] = field(default_factory=list)
    decimals: int = 2
    notes: list[str] = field(default_factory=list)
