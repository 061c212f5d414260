"""Simulated cohorts: records as the participant level writes them, with no images behind them."""

from pathlib import PurePosixPath

import numpy as np

from hipseg_bids.dataset.description import write_description
from hipseg_bids.dataset.records import write_record
from hipseg_bids.dataset.sources import Source
from hipseg_bids.dataset.tables import TABLES

GROUPS = {'CN': 0, 'MCI': -350, 'AD': -800}
ORIGIN = {'Name': 'Simulated', 'Authors': [], 'GeneratedBy': ['Manual'], 'Description': ''}
REGIONS = [(hemi, structure) for structure in ('hippocampus', 'amygdala') for hemi in 'LR']
FIGURES = [name for name in TABLES['metrics'] if name.endswith(('_mm', '_voxels'))]


def write_cohort(root, people, methods=3, sessions=1):
    """Write root/bids/participants.tsv and root/out. Later methods are worse and larger."""
    random, names = np.random.default_rng(0), [f'm{index}' for index in range(methods)]
    write_description(root / 'out', root / 'bids')
    lines = ['participant_id\tage\tsex\tgroup\tmemory']
    for person in range(1, people + 1):
        group, age = list(GROUPS)[person % 3], random.integers(55, 90)
        size = 4000 + GROUPS[group] - 15 * (age - 70) + random.normal(0, 250)
        memory = size / 100 + random.normal(0, 3)
        lines.append(f'sub-{person:03}\t{age}\t{"FM"[person % 2]}\t{group}\t{memory:.1f}')
        for session in ['2', '10'][:sessions]:
            name = f'sub-{person:03}/ses-{session}/anat/sub-{person:03}_ses-{session}_T1w.nii'
            source = Source(root / 'bids', PurePosixPath(name))
            write_record(root / 'out', source, _record(source, names, size, random))
    (root / 'bids').mkdir()
    (root / 'bids/participants.tsv').write_text('\n'.join(lines) + '\n')


def _record(source, names, size, random):
    everyone, icv = [*names, 'staple', 'manual'], 1.5e6 + 200 * size + random.normal(0, 8e4)
    errors = {name: 0.04 + 0.01 * index for index, name in enumerate(names)}
    errors |= {'staple': 0.02, 'manual': 0.06}
    lesion = {'lesion_mm3': float(random.uniform(1e3, 2e5)), 'side': random.choice(['L', 'R'])}
    volumes, metrics = [], []
    for method in everyone:
        for hemi, structure in REGIONS:
            keys = {'method': method, 'hemi': hemi, 'structure': structure, 'status': 'ok'}
            volume = size * (1 + errors[method]) - 200 * (hemi == lesion['side'])
            volumes.append(keys | {'volume_mm3': volume + random.normal(0, 120), 'icv_mm3': icv})
            others = {'manual': [], 'staple': ['manual']}.get(method, everyone)
            for reference in (other for other in others if other != method):
                error = (errors[method] + errors[reference]) * random.uniform(0.8, 1.2)
                error += 2e-7 * lesion['lesion_mm3'] * (hemi == lesion['side'])
                scores = dict.fromkeys(('dice', 'jaccard', 'precision', 'recall'), 1 - error)
                scores |= {'volumetric_similarity': 1 - error / 2, 'volume_difference': error}
                metrics.append(
                    keys | {'reference': reference} | scores | dict.fromkeys(FIGURES, 9 * error)
                )
    entry = {'Version': '1', 'Status': dict.fromkeys('LR', 'ok'), 'Files': {'labels': 'none'}}
    return {
        **{'Scan': source.keys, 'Headline': names[0], 'Raters': names, 'Correlated': []},
        **{'Figures': {}, 'ErrorMaps': {}, 'MethodsText': 'Simulated.', 'Citations': []},
        'Settings': {'consensus_threshold': 0.5, 'retest': None},
        **{'Tissue': None, 'Retest': None, 'Token': source.name},
        'Methods': dict.fromkeys(everyone, entry | {'Origin': ORIGIN}),
        'Tables': {
            'volumes': volumes,
            'metrics': metrics,
            'quality': [{'hemi': hemi, 'flag': 'pass', 'reason': ''} for hemi in 'LR'],
            'lesions': [lesion | {'involves_hippocampus': 0, 'status': 'ok'}],
        },
    }
