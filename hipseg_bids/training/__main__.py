"""Rebuild every weight and prior: python -m hipseg_bids.training DATA_DIR WORK_DIR --out DIR."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids.training.atlas import build_atlas
from hipseg_bids.training.dice_models import SAMPLES, fit_dice_models
from hipseg_bids.training.fit import SHIPPED, export, fit
from hipseg_bids.training.norms import build_norms
from hipseg_bids.training.prepare import prepare
from hipseg_bids.training.recipes import RECIPES
from hipseg_bids.training.tissue_priors import build_tissue_priors
from hipseg_bids.training.volume_factors import fit_volume_factors

STAGES = (*RECIPES, 'atlas', 'tissue_priors', 'volume_factors', 'dice_models', 'norms')


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='python -m hipseg_bids.training',
        description='Rebuild the files of hipseg_bids/data. A run that is stopped carries on.',
    )
    parser.add_argument('data_dir', type=Path, help='the training data; see docs/training.md')
    parser.add_argument('work_dir', type=Path, help='for the pack and checkpoints')
    parser.add_argument('--out', type=Path, help='for the new files (default: work_dir/data)')
    parser.add_argument('--nichart', type=Path, help='a NiChart_Project checkout, for more of IXI')
    parser.add_argument(
        '--stages', nargs='+', choices=STAGES, default=STAGES, help='run only these stages'
    )
    parser.add_argument(
        '--steps', type=int, help='try the stages with so many steps on tiny batches'
    )
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    logging.basicConfig(level=logging.INFO, format='%(message)s')
    work_dir, out_dir = arguments.work_dir, arguments.out or arguments.work_dir / 'data'
    for folder in work_dir, out_dir:
        folder.mkdir(parents=True, exist_ok=True)
    steps, stages = arguments.steps, arguments.stages
    recipes = {name: each.shortened(steps) if steps else each for name, each in RECIPES.items()}

    if set(stages) != {'norms'} and not (work_dir / 'pack.npz').exists():
        prepare(arguments.data_dir, arguments.nichart, work_dir / 'pack.npz')
    for name in (name for name in recipes if name in stages):
        if not (work_dir / f'{name}.pt').exists():
            fit(name, recipes, work_dir)
        if name in SHIPPED:
            export(name, recipes, work_dir, out_dir)
    if 'atlas' in stages:
        build_atlas(work_dir, out_dir)
    if 'tissue_priors' in stages:
        build_tissue_priors(arguments.data_dir, out_dir)
    if 'volume_factors' in stages:
        fit_volume_factors(work_dir, out_dir)
    if 'dice_models' in stages:
        fit_dice_models(work_dir, out_dir, steps or SAMPLES)
    if 'norms' in stages:
        build_norms(arguments.data_dir, arguments.nichart, out_dir, steps and max(steps, 2))


if __name__ == '__main__':
    main()
