"""What an extra adds to a person's page."""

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
