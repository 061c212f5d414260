"""Reading an output folder's group tables."""

from __future__ import annotations

import json
import os
from pathlib import Path

import pandas as pd

from hipseg_bids.api.frames import typed_frame
from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.files import sidecar_of
from hipseg_bids.outputs.description import read_description


def load(out_dir: str | os.PathLike[str]) -> dict[str, pd.DataFrame]:
    """Read the tables that the group level, or ``hipseg-scan``, last wrote.

    Parameters
    ----------
    out_dir
        The output folder.

    Returns
    -------
    dict
        Maps the name of each table, such as ``'volumes'`` for ``group/volumes.tsv``, to its data
        frame. Labels are text even if they look like numbers, and ``n/a`` is missing. A column
        of booleans or counts that has gaps is of pandas' type ``boolean`` or ``Int64``.

    Raises
    ------
    MissingInputError
        If the folder holds no group tables.
    UsageError
        If it is another program's.
    DataError
        If a later release wrote it, or a table was changed so that it cannot be read.
    """
    output_dir = Path(out_dir).expanduser()
    # A table without a sidecar is the user's own.
    tables = sorted(output_dir.glob('group/[!.]*.tsv'))
    tables = [path for path in tables if sidecar_of(path).is_file()]
    if read_description(output_dir) is None:
        raise MissingInputError(f'{output_dir} is not an output folder of hipseg_bids')
    if not tables:
        raise MissingInputError(f'{output_dir} holds no group tables; run the group level first')
    return {path.stem: _read_table(path) for path in tables}


def _read_table(path: Path) -> pd.DataFrame:
    try:
        columns = json.loads(sidecar_of(path).read_bytes())
        formats = {name: fields.get('Format') for name, fields in columns.items()}
        return typed_frame(path.read_bytes(), formats)
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(f'cannot read {path} ({error}); run the group level again') from error
