"""A job of an outside program: its private folder, its commands, and how they ended."""

from __future__ import annotations

import re
import secrets
import shutil
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.segmenters.launch.launcher import Launcher, Mount
from hipseg_bids.segmenters.launch.process import finishing_with

Command = Sequence[str | Path | int]
ANSWER_SECONDS = 300  # importing TensorFlow from a cluster's file system can take minutes
ERROR_LINE = re.compile(r'[\w.]*(Error|Exception)\b|ERROR\b')


def thread_variables(threads: int) -> dict[str, str]:
    libraries = ('OMP_NUM', 'MKL_NUM', 'OPENBLAS_NUM', 'ITK_GLOBAL_DEFAULT_NUMBER_OF')
    return {f'{library}_THREADS': str(threads) for library in libraries}


@contextmanager
def private_folder() -> Iterator[Path]:
    """Several tools break on blanks, dots or accents anywhere in a path."""
    parent = tempfile.gettempdir()
    if not re.fullmatch(r'[A-Za-z0-9/_-]+', parent) or '_mask' in parent:
        parent = '/tmp'
    root = Path(parent, f'hipseg-{secrets.token_hex(8)}')
    root.mkdir(0o700)
    with finishing_with(lambda: shutil.rmtree(root, ignore_errors=True)):
        yield root


def run_commands(
    name: str,
    launcher: Launcher,
    commands: Sequence[Command],
    mounts: Sequence[Mount],
    env: Mapping[str, str],
    log: Path,
    hours: float,
) -> str:
    """Run each in turn, and say how the last ended. Its outputs decide whether it worked."""
    *first, last = commands
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text('')
    for command in [*first, [*last, *launcher.config.flags]]:
        status = launcher.run(list(map(str, command)), mounts, env, log, 3600 * hours)
        if status is None:
            raise DataError(f'{name} passed its time limit of {hours:g} h; see {log.name}')
        if status < 0 or status == 128 + signal.SIGKILL:
            cause = signal.Signals(abs(status) % 128).name
            raise DataError(f'{name} was killed by {cause}; see {log.name}')
        if status:
            break
    return f'ended with status {status}, saying "{_cause(log)}"'


def ask(
    launcher: Launcher,
    command: Command,
    mounts: Sequence[Mount] = (),
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a quick command, such as ``--help``, as a job would be run, and give what it prints."""
    with private_folder() as root:
        (root / 'out').mkdir()
        mounts = [Mount(root / 'out', '/outputs', True), *mounts]
        env = {**thread_variables(1), **(env or {})}
        launcher.run(list(map(str, command)), mounts, env, root / 'log', ANSWER_SECONDS)
        return (root / 'log').read_text(errors='replace').partition('\n')[2]


def _cause(log: Path) -> str:
    """Quote the last error in the log's end, since tools often sign off with something else."""
    with log.open('rb') as stream:
        stream.seek(max(log.stat().st_size - 4000, 0))
        lines = stream.read().decode(errors='replace').strip().splitlines() or ['']
    last = next(filter(ERROR_LINE.match, reversed(lines)), lines[-1])
    return '' if last.startswith('$ ') else last.strip()[:160]
