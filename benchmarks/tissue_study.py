"""The group analyses on the volumes of Pernet et al. (2024), beside the figures that it prints."""

from __future__ import annotations

from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks import common
from hipseg_bids.group.analyses import tissues
from hipseg_bids.group.stats.tissue_models import EFFECTS, MODELS, VOLUMES
from hipseg_bids.reports.blocks import Table

# By measure: the discovery set's four figures, then the validation set's.
MEANS = {
    'tiv_ml': (1442, 1443, 1404, 1405, 1399, 1400, 1366, 1373),
    'gm_ml': (741, 725, 721, 731, 722, 708, 704, 710),
    'wm_ml': (457, 471, 431, 463, 451, 464, 437, 462),
    'csf_ml': (243, 246, 252, 212, 218, 221, 218, 193),
}
DIFFERENCES = {
    'tiv_ml': (-37.3, -36.9, 0.68, 1.19, -32.2, -27.1, 0.68, 5.69),
    'gm_ml': (-21.3, 3.5, -15.6, 8.4, -19.4, 0.7, -18.4, 5.4),
    'wm_ml': (-25.6, -7.93, 13.5, 31.5, -13.1, 0.1, 12.5, 25.3),
    'csf_ml': (9.2, -32.7, 2.87, -38.8, -0.4, -28.6, 2.8, -24.8),
}
JOINT = {  # GM, WM and CSF each up, then down
    ('discovery', 1): (0, 0, 3.47, 13.12, 0.38, 0.38, 66.02, 16.6),
    ('validation', 1): (0, 0, 2.29, 3.44, 0, 0, 45.97, 48.27),
    ('discovery', 2): (0, 5.4, 0, 56.75, 0, 3.47, 3.47, 30.88),
    ('validation', 2): (0, 29.88, 2.29, 24.13, 0, 25.28, 3.44, 17.24),
}
TERMS = ('inputs', 'gaussians', 'inputs:gaussians', 'scanner:inputs:gaussians')
F_VALUES = {
    'tiv_ml': dict(zip((*TERMS, 'scanner'), (1748, 107, 0.57, 12.31, 1.61), strict=True)),
    'gm_ml': dict(zip(TERMS, (97, 23, 403, 21), strict=True)),
    'wm_ml': dict(zip(TERMS, (1467, 8970, 1986, 75), strict=True)),
    'csf_ml': dict(zip(TERMS[:3], (102, 846, 1687), strict=True))
    | {'scanner:inputs': 10, 'scanner:gaussians': 25},
}
MISPRINTS = ('validation gm_ml adding a Gaussian, T1w', 'validation 2 up down up')


def analyse(data_dir: Path) -> dict[str, pd.DataFrame]:
    volumes = pd.read_csv(data_dir / 'tissue-study/volumes.tsv', sep='\t')
    volumes['tiv_ml'] = volumes[VOLUMES].sum(axis=1)
    blocks = [
        *tissues.summarise(volumes, list(MEANS), 0),
        *tissues.compare(volumes, list(MEANS), 0),
    ]
    return {block.name: block.frame for block in blocks if isinstance(block, Table)}


def beside_the_paper(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare within the paper's last printed digit, since it cuts some figures short."""
    means, effects, joint, tests = (
        tables[f'tissue_{name}'].set_index(['dataset', *keys]).sort_index()
        for name, keys in {
            'summary': ['measure', 'inputs', 'gaussians'],
            'effects': ['measure', 'effect'],
            'joint_changes': ['gaussians', 'gm', 'wm', 'csf'],
            'tests': ['measure', 'term'],
        }.items()
    )
    rows = []
    for measure, printed in MEANS.items():
        keys = [(name, measure, *model) for name in tissues.SETS for model in MODELS]
        rows += [
            ('2', key, means['trimmed_mean'][key], a, 1)
            for key, a in zip(keys, printed, strict=True)
        ]
        keys = list(product(tissues.SETS, [measure], list(EFFECTS)[:4]))
        for key, a in zip(keys, DIFFERENCES[measure], strict=True):
            rows.append(
                ('3' if measure == 'tiv_ml' else '4', key, effects['trimmed_mean'][key], a, 0.1)
            )
        for term, a in F_VALUES[measure].items():
            key = ('discovery', measure, term)
            rows.append(('F', key, tests['f'][key], a, 1 if isinstance(a, int) else 0.01))
    for start, printed in JOINT.items():
        for signs, a in zip(product(('up', 'down'), repeat=3), printed, strict=True):
            rows.append(('5', (*start, *signs), joint['percent'][(*start, *signs)], a, 0.011))
    found = pd.DataFrame(rows, columns=['table', 'what', 'ours', 'printed', 'digit'])
    found['what'] = [' '.join(map(str, key)) for key in found['what']]
    return found.assign(agrees=(found['ours'] - found['printed']).abs() <= found['digit'])


def main() -> None:
    tables = analyse(common.parser(__doc__).parse_args().data_dir)
    found = beside_the_paper(tables)
    print(found.groupby('table')['agrees'].agg(['sum', 'count']))
    print(found[~found['agrees']].round(2).to_string(index=False))
    print(tables['tissue_cluster_models'].query('chosen == 1').round(1).to_string(index=False))
    print(tables['tissue_clusters'].round(2).to_string(index=False))


if __name__ == '__main__':
    main()
