"""Time of the group level on simulated records, and the mixed model beside lmerTest."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import common
from hipseg_bids.group.stats.paper_model import PaperModel
from tests.cohorts import write_cohort
from tests.oracle import ask_r, lmer

METHODS, COVARIATES = 12, ['age', 'sex']


def time_group(root: Path) -> common.Cost:
    return common.cost_of([*common.APP, root / 'bids', root / 'out', 'group'])


def race_lmertest(root: Path) -> None:
    rows = common.table(root / 'out', 'volumes').query('structure == "hippocampus"')
    rows = rows.merge(pd.read_csv(root / 'bids/participants.tsv', sep='\t'))
    started = time.perf_counter()
    ours = PaperModel(rows, COVARIATES).anova()
    seconds = time.perf_counter() - started
    timed = f'library(lmerTest); t <- system.time({{{lmer(COVARIATES)}; a <- anova(fit)}})'
    theirs = ask_r(f'{timed}; cbind(a, seconds = t[[3]])', rows)
    gap = abs(ours[['f', 'df_den']].to_numpy() / theirs[['F value', 'DenDF']].to_numpy() - 1).max()
    print(f'Mixed model on {len(rows)} rows: {seconds:.3f} s against', end='')
    print(f' {theirs["seconds"].iloc[0]:.2f} s; F and df differ by at most {100 * gap:.3f} %')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('people', type=int, nargs='*', default=[1000, 10_000])
    for people in (sizes := parser.parse_args().people):
        with TemporaryDirectory() as name:
            write_cohort(Path(name), people, METHODS)
            print(f'{people} people, {METHODS} methods: {time_group(Path(name))}')
            if people == min(sizes):
                race_lmertest(Path(name))


if __name__ == '__main__':
    main()
