"""Running one command so that nothing it starts outlives it."""

from __future__ import annotations

import os
import secrets
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from hipseg_bids.privacy import without_paths

MARK = 'HIPSEG_JOB'
PROBE_SECONDS, LAST_LINES_SECONDS = 30, 5
MAX_LINE = 10_000
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_logged(
    command: Sequence[str], folder: Path, env: Mapping[str, str], log: Path, seconds: float
) -> int | None:
    """Run ``command`` in ``folder``, and give its exit status, or None if time ran out.

    What it prints is added to ``log`` as it comes, without local paths, since logs get shared.
    """
    mark = secrets.token_hex(8)
    with log.open('a') as stream:
        print('$', shlex.join(map(without_paths, command)), file=stream, flush=True)
    process = subprocess.Popen(
        command,
        cwd=folder,
        env={**env, MARK: mark},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        errors='replace',
    )
    copier = threading.Thread(target=_copy_lines, args=(process.stdout, log), daemon=True)
    copier.start()
    try:
        with finishing_with(lambda: _end_all(process, mark)):
            return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        copier.join(LAST_LINES_SECONDS)


def _copy_lines(output: TextIO, log: Path) -> None:
    with output, log.open('a', buffering=1) as stream:
        while line := output.readline(MAX_LINE):
            stream.write(without_paths(line))


@contextmanager
def finishing_with(clean_up: Callable[[], object]) -> Iterator[None]:
    """Call ``clean_up`` on the way out, even if a signal stops this process."""

    owner = os.getpid()

    def on_signal(number: int, _: object) -> None:
        if os.getpid() == owner:  # a forked worker inherits this, and may be stopped alone
            clean_up()
        signal.signal(number, previous[signal.Signals(number)])
        signal.raise_signal(number)

    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, on_signal) for number in heeded}
    try:
        yield
    finally:
        clean_up()
        for number, handler in previous.items():
            signal.signal(number, handler)


def _end_all(process: subprocess.Popen, mark: str) -> None:
    import psutil  # only runs with outside tools need it

    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # Children that left the process group still carry this run's mark.
    for other in psutil.process_iter():
        with suppress(psutil.Error):
            if other.environ().get(MARK) == mark:
                other.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)


def probe(command: list[str]) -> str | None:
    """Give what a quick command prints, or None if it fails."""
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=PROBE_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors='replace').strip()
