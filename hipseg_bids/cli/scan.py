"""The command ``hipseg-scan``, which makes one page from one scan."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids import __version__
from hipseg_bids.cli.main import guarded
from hipseg_bids.cli.parser import between
from hipseg_bids.cli.starting import frozen_imports


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='hipseg-scan',
        description='Measure the hippocampus in one scan, compare it with healthy people, and '
        'write a report of one page. It is for research, not for diagnosis.',
    )
    add = parser.add_argument
    add('input', type=Path, help='a NIfTI or MGZ file, or a folder or zip of DICOM')
    add('--out', type=Path, required=True, metavar='DIR', help='a folder for this scan alone')
    add(
        '--age',
        type=between(float, 0, 120),
        metavar='YEARS',
        help='the age at the scan (default: from the DICOM headers)',
    )
    add('--sex', type=str.upper, choices=('F', 'M'), help='default: from the DICOM headers')
    add('--series', metavar='NUMBER', help='the DICOM series to use (default: the best 3D T1w)')
    add('--nprocs', type=between(int, 0), metavar='N', help="processors (default: the job's)")
    add('--version', action='version', version=f'%(prog)s {__version__}')
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    return guarded(parser.prog, lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> int:
    with frozen_imports():
        from hipseg_bids.cli.scan_run import run
    return run(arguments)


if __name__ == '__main__':
    sys.exit(main())
