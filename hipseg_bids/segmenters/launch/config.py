"""The TOML file that says where and how each outside tool runs: one table for each."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hipseg_bids.errors import UsageError

RUNNERS = ('local', 'docker', 'apptainer')
PATH_KEYS = ('path', 'license', 'cache', 'runtime')
KINDS: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys((*PATH_KEYS, 'runner', 'python', 'image', 'version', 'output'), (str, 'text')),
    **dict.fromkeys(('flags', 'command', 'trained_on', 'descends_from'), (list, 'a list of text')),
    **dict.fromkeys(('time_limit_hours', 'mem_gb'), ((int, float), 'a number above 0')),
    **dict.fromkeys(('gpu', 'scripts'), (bool, 'true or false')),
    **dict.fromkeys(('env', 'labels'), (dict, 'a table')),
    'threads': (int, 'a whole number above 0'),
}


@dataclass(frozen=True)
class ToolConfig:
    runner: str | None = None
    path: Path | None = None
    python: str | None = None
    image: str | None = None
    license: Path | None = None
    cache: Path | None = None
    runtime: Path | None = None
    flags: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    gpu: bool = False
    time_limit_hours: float | None = None
    mem_gb: float | None = None
    threads: int | None = None
    version: str | None = None
    scripts: bool = False
    # These define a tool of the user's own.
    command: tuple[str, ...] = ()
    output: str | None = None
    labels: dict[str, Any] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    descends_from: tuple[str, ...] = ()


def read_config(path: Path | None) -> dict[str, ToolConfig]:
    """Read each tool's table. Relative paths start from the file's folder."""
    if path is None:
        return {}
    try:
        tables = tomllib.loads(path.read_text('utf-8-sig'))
    except (OSError, ValueError) as error:
        raise UsageError(f'cannot read {path} as TOML in UTF-8: {error}') from error
    folder = path.absolute().parent
    return {name: _tool(table, f'[{name}] in {path}', folder) for name, table in tables.items()}


def _tool(table: Any, where: str, folder: Path) -> ToolConfig:
    if not isinstance(table, dict):
        raise UsageError(f"{where} is not a table; put it under a tool's name in brackets")
    values = {key: _checked(key, value, where) for key, value in table.items()}
    if values.get('runner', 'local') not in RUNNERS:
        raise UsageError(f'{where}: runner must be one of {", ".join(RUNNERS)}')

    def placed(text: str) -> Path:
        return folder / Path(text).expanduser()

    values |= {key: placed(values[key]) for key in PATH_KEYS if key in values}
    if '/' in values.get('python', ''):
        values['python'] = str(placed(values['python']))
    if values.get('image', '').endswith(('.sif', '.simg')):
        values['image'] = str(placed(values['image']))
    if 'env' in values:
        values['env'] = {name: str(value) for name, value in values['env'].items()}
    return ToolConfig(**values)


def _checked(key: str, value: Any, where: str) -> Any:
    if key not in KINDS:
        raise UsageError(f'{where} has the unknown key {key!r}; the keys are {", ".join(KINDS)}')
    kind, words = KINDS[key]
    fits = isinstance(value, kind) and isinstance(value, bool) == (kind is bool)
    if not fits or (type(value) in (int, float) and not value > 0):
        raise UsageError(f'{where}: {key} must be {words}, not {value!r}')
    return tuple(map(str, value)) if isinstance(value, list) else value
