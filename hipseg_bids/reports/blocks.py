"""What a section of the group report is made of. A plain string is a paragraph."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]  # one row of a data frame that an analysis is building


@dataclass(frozen=True)
class Table:
    """Written whole as ``group/<name>.tsv``; the page shows ``view``, if there is one."""

    name: str
    frame: pd.DataFrame
    caption: str = ''
    view: pd.DataFrame | None = None
    shown: bool = True
    meanings: dict[str, str] = field(default_factory=dict)  # of the columns that the user named
    headings: dict[str, str] = field(default_factory=dict)  # on the page, in place of the usual


@dataclass(frozen=True)
class Alert:
    """A warning, which goes to the terminal and the top of the page in place of its section."""

    text: str


@dataclass(frozen=True)
class Chart:
    name: str
    draw: Callable[[], Figure]
    caption: str


@dataclass(frozen=True)
class Overlay:
    """A scan's own figure, reduced to the outlines of ``methods``."""

    name: str
    path: Path
    methods: tuple[str, ...]
    caption: str


@dataclass(frozen=True)
class Files:
    """Further files of an analysis, such as images, by their names in the output folder."""

    contents: dict[str, bytes]


Block = str | Alert | Table | Chart | Overlay | Files


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    needs: str | None = None  # why it stopped short, or what would enable it
    is_of_methods: bool = False  # whether it compares methods, and not the study's people

    @property
    def applies(self) -> bool:
        """Tell whether it has more to show than why it was not run."""
        results = (block for block in self.body if not isinstance(block, str))
        return not self.needs or any(getattr(block, 'shown', True) for block in results)

    @property
    def body(self) -> list[Block]:
        """Give the blocks that are shown under the title, which alerts and files are not."""
        return [block for block in self.blocks if not isinstance(block, Alert | Files)]
