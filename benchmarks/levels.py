"""How often the group tests reject when the groups' labels are shuffled, on the IXI scans."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common
from hipseg_bids.group.stats.group_model import GroupModel
from hipseg_bids.group.stats.paper_model import PaperModel

COVARIATES = ['age', 'sex']
SIZES = 25, 61


def rejection_rates(
    model: type[GroupModel | PaperModel], table: pd.DataFrame, draws: int
) -> pd.Series:
    """Give the share of shuffles in which each term that holds the group has p under 0.05."""
    groups, random = table.groupby('participant_id')['group'].first(), np.random.default_rng(0)
    results = []
    for _ in range(draws):
        shuffled = pd.Series(random.permutation(groups), groups.index)
        drawn = table.assign(group=table['participant_id'].map(shuffled))
        results.append(model(drawn, COVARIATES).anova().set_index('term')['p'])
    return (pd.DataFrame(results) < 0.05).mean().filter(like='group')


def report(bids_dir: Path, output_dir: Path, draws: int) -> None:
    rows = common.table(output_dir, 'volumes').query('structure == "hippocampus"')
    rows = rows[rows['method'] != 'manual'].dropna(subset='volume_mm3')
    people = pd.read_csv(bids_dir / 'participants.tsv', sep='\t')
    for size in SIZES:
        table = rows.merge(people[:size])
        for model, count in (GroupModel, draws), (PaperModel, draws // 10):
            rates = 100 * rejection_rates(model, table, count)
            shares = ', '.join(f'{term} {rate:.1f} %' for term, rate in rates.items())
            print(f'{size} people, {model.__name__}, {count} draws: {shares}')


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument('--draws', type=int, default=2000)
    parser.add_argument('--results', type=Path, help='an output folder of these scans, to reuse')
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        bids_dir, output_dir = arguments.data_dir / 'ixi', arguments.results or Path(name)
        if not arguments.results:
            common.run_both_levels(bids_dir, output_dir, '--no-reports')
        report(bids_dir, output_dir, arguments.draws)


if __name__ == '__main__':
    main()
