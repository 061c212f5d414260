"""Rebuild every weight and prior: python -m hipseg_bids.training DATA_DIR WORK_DIR."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from hipseg_bids.data import DATA_DIR
from hipseg_bids.training.atlas import build_atlas
from hipseg_bids.training.dice_models import fit_dice_models
from hipseg_bids.training.export import SHIPPED, export
from hipseg_bids.training.fit import fit
from hipseg_bids.training.prepare import prepare
from hipseg_bids.training.recipes import RECIPES
from hipseg_bids.training.tissue_priors import build_tissue_priors


def main() -> None:
    parser = argparse.ArgumentParser(
        prog='python -m hipseg_bids.training',
        description=f'Rebuild the files in {DATA_DIR}. A run that is stopped carries on.',
    )
    parser.add_argument('data_dir', type=Path, help='the training data; see docs/training.md')
    parser.add_argument('work_dir', type=Path, help='for the pack and checkpoints')
    parser.add_argument('--nichart', type=Path, help='a NiChart_Project checkout, for more of IXI')
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format='%(message)s')

    work_dir = arguments.work_dir
    work_dir.mkdir(parents=True, exist_ok=True)
    if not (work_dir / 'pack.npz').exists():
        prepare(arguments.data_dir, arguments.nichart, work_dir / 'pack.npz')
    for name in RECIPES:
        if not (work_dir / f'{name}.pt').exists():
            fit(name, work_dir)
    for name in SHIPPED:
        export(name, work_dir, DATA_DIR)
    build_atlas(work_dir, DATA_DIR)
    build_tissue_priors(arguments.data_dir, DATA_DIR)
    fit_dice_models(work_dir, DATA_DIR)


if __name__ == '__main__':
    main()
