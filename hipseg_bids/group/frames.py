"""Collecting the records' rows into data frames, without holding the records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

import pandas as pd

from hipseg_bids.labels import HIPPOCAMPUS, MANUAL
from hipseg_bids.measures.rows import MetricRow, Row
from hipseg_bids.outputs.record import ScanKeys

PAIR_SCORES = ['volumetric_similarity', 'dice', 'average_hd_mm', 'hd95_mm']
CHUNK_ROWS = 50_000


class FrameBuilder:
    """Rows on their way to a data frame, with each repeated text stored once.

    Parameters
    ----------
    keys
        The columns whose values are given with each batch of rows.
    fields
        The fields of the rows to keep.
    figures
        The columns that hold real numbers.
    """

    def __init__(self, keys: Sequence[str], fields: Sequence[str], figures: Iterable[str]) -> None:
        self._columns, self._fields = [*keys, *fields], [attrgetter(name) for name in fields]
        self._types = {name: float for name in figures if name in self._columns}
        self._texts: dict[object, object] = {}
        self._rows: list[tuple] = []
        self._chunks: list[pd.DataFrame] = []

    def add(self, keys: tuple, rows: Sequence[Row]) -> None:
        """Take rows that share the values of ``keys``."""
        columns = (map(field, rows) for field in self._fields)
        self._rows += [keys + values for values in zip(*columns, strict=True)]
        if len(self._rows) > CHUNK_ROWS:
            self._flush()

    def frame(self) -> pd.DataFrame:
        """Give all the rows so far."""
        self._flush()
        return pd.concat(self._chunks, ignore_index=True)

    def _flush(self) -> None:
        chunk = pd.DataFrame(self._rows, columns=self._columns, dtype=object).astype(self._types)
        for name in chunk.columns.difference(list(self._types)):
            once = [self._texts.setdefault(each, each) for each in chunk[name].tolist()]
            chunk[name] = pd.Series(once, dtype=object)
        self._chunks.append(chunk)
        self._rows = []


class PairMeans:
    """The scores of each pair of methods: averaged within a person, then over people.

    A person's records come one after another, so only one person's are ever in memory.
    """

    def __init__(self) -> None:
        self._person, self._scores = '', attrgetter(*PAIR_SCORES)
        self._own: dict[tuple[str, ...], list[tuple[float, ...]]] = defaultdict(list)
        self._totals: dict[tuple[str, ...], list[float]] = {}

    def add(self, keys: ScanKeys, rows: Iterable[MetricRow]) -> None:
        """Take one scan's scores."""
        if keys.participant_id != self._person:
            self._close()
            self._person = keys.participant_id
        for row in rows:
            if (
                row.structure == HIPPOCAMPUS
                and row.reference != MANUAL
                and row.hd95_mm is not None
            ):
                self._own[keys.contrast, row.method, row.reference].append(self._scores(row))

    def frame(self) -> pd.DataFrame:
        """Give the mean of each of ``PAIR_SCORES``, by contrast, method and other method."""
        self._close()
        rows = (
            [*key, *(total / n for total in totals)] for key, (n, *totals) in self._totals.items()
        )
        return pd.DataFrame(rows, columns=['contrast', 'method', 'other', *PAIR_SCORES])

    def _close(self) -> None:
        for key, sides in self._own.items():
            means = [1, *(sum(column) / len(sides) for column in zip(*sides, strict=True))]
            totals = self._totals.get(key, [0.0] * len(means))
            self._totals[key] = [a + b for a, b in zip(totals, means, strict=True)]
        self._own.clear()
