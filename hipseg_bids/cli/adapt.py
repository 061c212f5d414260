"""The command ``hipseg-adapt``, which trains hipnet further on a site's own tracings."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from hipseg_bids import __version__
from hipseg_bids.cli.allocation import allotted_cpus
from hipseg_bids.cli.main import guarded
from hipseg_bids.cli.parser import between
from hipseg_bids.cli.resolving import check_apart
from hipseg_bids.errors import MissingInputError, UsageError
from hipseg_bids.settings import Settings


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='hipseg-adapt',
        description="Train hipnet further on a site's tracings or edited masks, on the CPU. "
        'Run the result with hipseg-bids --adapted NAME=MODEL_DIR.',
    )
    count = between(int, 0)
    add = parser.add_argument
    add('bids_dir', type=Path, help='the BIDS data set, which is only read')
    add('model_dir', type=Path, help='a new or empty folder for the model and its card')
    add(
        '--reference', type=Path, required=True, metavar='DIR', help='the tracings or edited masks'
    )
    add(
        '--reference-labels',
        nargs=2,
        type=count,
        metavar=('LEFT', 'RIGHT'),
        help="the hippocampus's values in the tracings (default: from DIR/dseg.tsv)",
    )
    add('--steps', type=count, metavar='N', help='the length of training (default: a few minutes)')
    add('--nprocs', type=count, metavar='N', help="processors (default: the job's)")
    add('--version', action='version', version=f'%(prog)s {__version__}')
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    return guarded(parser.prog, lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> int:
    if not (find_spec('torch') and find_spec('onnx')):
        raise MissingInputError('training needs the train extra: pip install "hipseg_bids[train]"')
    model_dir = arguments.model_dir.resolve()
    settings = Settings(
        bids_dir=arguments.bids_dir.resolve(),
        output_dir=model_dir,
        work_dir=model_dir,
        reference=(reference := arguments.reference.resolve()),
        reference_labels=arguments.reference_labels and tuple(arguments.reference_labels),
        nprocs=arguments.nprocs or allotted_cpus(),
    )
    for folder in settings.bids_dir, reference:
        if not folder.is_dir():
            raise MissingInputError(f'{folder} is not a folder')
        check_apart(model_dir, folder, is_dataset=folder == settings.bids_dir)
    if model_dir.exists() and (model_dir.is_file() or any(model_dir.iterdir())):
        raise UsageError(f'{model_dir} is not an empty folder; name a new one for the model')
    from hipseg_bids.training.site_model import make_site_model

    make_site_model(settings, arguments.steps)
    return 0
