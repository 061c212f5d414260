"""Reading a table's text as a data frame in which each column has its own type."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping

import pandas as pd

from hipseg_bids.outputs.tsv import FORMULA_STARTS, UNDEFINED

NUMBER = r'-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?'  # as the app writes one, so 001 is a label
GUARD = re.compile(f"^'(?=[{re.escape(''.join(FORMULA_STARTS))}])")
# A sidecar gives no format for a column without values, nor any in derivatives of format 1.
FORMATS_BY_NAME = {
    **dict.fromkeys(('participant_id', 'session_id', 'scan', 'baseline_scan'), 'string'),
    **dict.fromkeys(('method', 'other', 'version', 'hemi', 'structure', 'contrast'), 'string'),
    **dict.fromkeys(('group', 'group_a', 'group_b', 'level', 'term', 'sex'), 'string'),
    **dict.fromkeys(('reason', 'reference', 'caution', 'notice', 'details'), 'string'),
    'same_head': 'boolean',
}


def typed_frame(content: bytes, formats: Mapping[str, str | None]) -> pd.DataFrame:
    """Read the content of a TSV file that the app wrote.

    Parameters
    ----------
    content
        The header and the rows.
    formats
        BIDS's name for the type of each column for which it is known.
    """
    texts = pd.read_csv(
        io.BytesIO(content), sep='\t', dtype=str, na_values=[UNDEFINED], keep_default_na=False
    )
    columns = {
        name: _typed(cells, formats.get(name) or FORMATS_BY_NAME.get(name) or _format_of(cells))
        for name, cells in texts.items()
    }
    return pd.DataFrame(columns)


def _format_of(cells: pd.Series) -> str:
    given = cells.dropna()
    if given.str.fullmatch(NUMBER).all():
        return 'number'
    return 'boolean' if given.isin(['true', 'false']).all() else 'string'


def _typed(cells: pd.Series, kind: str) -> pd.Series:
    complete = cells.notna().all()
    if kind == 'boolean':
        return cells.map({'true': True, 'false': False}).astype(bool if complete else 'boolean')
    if kind == 'integer':
        return cells.astype(float).astype('int64' if complete else 'Int64')
    if kind == 'number':
        return cells.astype(float)
    # The apostrophe is there only to keep a spreadsheet from running the text.
    return cells.str.replace(GUARD, '', regex=True)
