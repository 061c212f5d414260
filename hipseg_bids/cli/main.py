"""The entry point, which imports nothing heavy until the flags are known to be good."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Callable, Sequence

from hipseg_bids.cli.parser import build_parser
from hipseg_bids.cli.resolving import resolve_settings
from hipseg_bids.cli.starting import frozen_imports
from hipseg_bids.errors import HipsegError
from hipseg_bids.importing import defer

IO_ERROR, INTERRUPTED = 74, 130
ENVIRONMENT = {
    # nipype asks a server for its newest version unless told not to.
    'NIPYPE_NO_ET': '1',
    'NO_ET': '1',
    # Our matrices are tiny, and idle BLAS threads would exceed --nprocs.
    'OMP_NUM_THREADS': '1',
    'OPENBLAS_NUM_THREADS': '1',
    'MKL_NUM_THREADS': '1',
    # On a shared machine, torch's threads would spin while they wait, and train many times slower.
    'OMP_WAIT_POLICY': 'PASSIVE',
}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    arguments = build_parser(listing='--list-segmenters' in words).parse_args(words)
    return guarded('hipseg-bids', lambda: _run(arguments), '; the same command will carry on')


def guarded(program: str, work: Callable[[], int], after_interruption: str = '') -> int:
    """Do a command's ``work``, and turn an expected error into a message and an exit code."""
    os.environ.update(ENVIRONMENT)
    _log_to_stderr()
    try:
        return work()
    except (HipsegError, OSError) as error:
        print(f'{program}: error: {error}', file=sys.stderr)
        return error.exit_code if isinstance(error, HipsegError) else IO_ERROR
    except MemoryError:
        print(f'{program}: error: there is not enough memory; no result was lost', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f'{program}: interrupted{after_interruption}', file=sys.stderr)
        return INTERRUPTED


def _run(arguments: argparse.Namespace) -> int:
    if arguments.list_segmenters:
        from hipseg_bids.cli.listing import list_segmenters

        return list_segmenters(arguments.segmenter_config)
    settings = resolve_settings(arguments)
    home = os.path.expanduser('~')  # noqa: PTH111, as Path.home() raises if there is none
    if not os.access(home, os.W_OK):
        os.environ.setdefault('MPLCONFIGDIR', str(settings.work_dir / 'matplotlib'))
    with frozen_imports():
        if arguments.analysis_level == 'group':
            defer('scipy.ndimage')  # this level seldom resamples an image
            from hipseg_bids.cli.group import run
        else:
            from hipseg_bids.cli.participant import run
    return run(settings)


def _log_to_stderr() -> None:
    logger = logging.getLogger('hipseg_bids')
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
