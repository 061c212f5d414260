"""Simulated cohorts: records as the participant level writes them, with no images behind them."""

from itertools import combinations, product
from pathlib import PurePosixPath

import numpy as np

from hipseg_bids.group.tables import TABLES
from hipseg_bids.inputs.sources import Source
from hipseg_bids.outputs.description import write_description
from hipseg_bids.outputs.records import write_record, write_rescans

GROUPS = {'CN': 0, 'MCI': -350, 'AD': -800}
ORIGIN = {'Name': 'Simulated', 'Authors': [], 'GeneratedBy': ['Manual'], 'Description': ''}
REGIONS = [(hemi, structure) for structure in ('hippocampus', 'amygdala') for hemi in 'LR']
FIGURES = [name for name in TABLES['metrics'] if name.endswith(('_mm', '_voxels'))]


def write_cohort(root, people, methods=3, sessions=1, subdivisions=0, tissue=False):
    """Write root/bids/participants.tsv and root/out. Later methods are worse and larger.

    With ``subdivisions`` on each side, the sessions are repeats.
    """
    random, names = np.random.default_rng(0), [f'm{index}' for index in range(methods)]
    if subdivisions and methods > 1:
        names[-1] = 'm0long'
    write_description(root / 'out', root / 'bids')
    lines = ['participant_id\tage\tsex\tgroup\tmemory\tscanner\tdataset']
    for person in range(1, people + 1):
        group, age = list(GROUPS)[person % 3], random.integers(55, 90)
        size = 4000 + GROUPS[group] - 15 * (age - 70) + random.normal(0, 250)
        memory = size / 100 + random.normal(0, 3)
        lines.append(f'sub-{person:03}\t{age}\t{"FM"[person % 2]}\t{group}\t{memory:.1f}')
        lines[-1] += f'\t{"AB"[person % 5 < 2]}\t{("Discovery", "validation")[person % 4 < 2]}'
        records = {}
        for session in ['2', '10', '11'][:sessions]:
            name = f'sub-{person:03}/ses-{session}/anat/sub-{person:03}_ses-{session}_T1w.nii'
            source = Source(root / 'bids', PurePosixPath(name))
            records[source] = _record(source, names, size, random)
            records[source]['Tables'] |= _tissues(random) if tissue else {}
        if subdivisions:
            _make_repeats(root / 'out', list(records.values()), subdivisions, age, random)
        for source, record in records.items():
            write_record(root / 'out', source, record)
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


def _make_repeats(out, records, subdivisions, age, random):
    """Add subdivisions, of which the second overlaps poorly, and Dice that falls with age."""
    regions = list(product(records[0]['Raters'], 'LR', range(subdivisions)))
    sizes = random.normal(300, 30, len(regions))
    keys = [
        {'method': a, 'hemi': b, 'structure': f'part{c}', 'status': 'ok'} for a, b, c in regions
    ]
    for record in records:
        record['Retest'] = {'First': records[0]['Scan']['scan'], 'Status': 'ok'}
        record['Settings']['retest'] = 'session'
        record['Tables']['image_quality'] = [{'composite': random.uniform(1, 2)}]
        for row, size in zip(keys, random.normal(sizes, 10).tolist(), strict=True):
            record['Tables']['volumes'].append(row | {'volume_mm3': size, 'reported_mm3': size})
    rows = [
        {key: a['Scan'][key] for key in ('participant_id', 'contrast')}
        | {'scan_a': a['Scan']['scan'], 'scan_b': b['Scan']['scan'], **row}
        | {
            'dice': (0.67 if row['structure'] == 'part1' else 0.95)
            - age / 1000
            + random.normal(0, 0.005)
        }
        for a, b in combinations(records, 2)
        for row in keys
    ]
    write_rescans(out, sorted(records, key=lambda record: record['Scan']['scan']), rows)


def _tissues(random):
    """Let a T2w take 30 ml from CSF and 0.03 from every decile."""
    sizes, tables = random.normal([720, 460, 250], 40), {}
    for inputs, gaussians in product(('T1wT2w', 'T1w'), (2, 1)):
        grey, white, fluid = random.normal(sizes - [0, 0, 30 * ('T2w' in inputs)], 4).tolist()
        volumes = {'gm_ml': grey, 'wm_ml': white, 'csf_ml': fluid, 'tiv_ml': grey + white + fluid}
        shift, classes = 0.03 * ('T2w' in inputs), ('GM', 'WM', 'CSF')
        found = {
            'tissue': [volumes | {'default': int(not tables), 'status': 'ok'}],
            'tissue_arteries': [
                {'tissue': name, 'ratio': random.normal(3, 0.3)} for name in classes
            ],
            'tissue_deciles': [
                {'tissue': name, 'decile': n, 'probability': random.normal(n / 10 - shift, 0.01)}
                for name, n in product(classes, range(1, 10))
            ],
            'tissue_nuclei': [
                {'nucleus': name, 'step': n / 10, 'ratio': random.normal(n, 1)}
                for name, n in product(('L Putamen', 'R Putamen'), range(1, 10))
            ],
        }
        for name, rows in found.items():
            keys = {'inputs': inputs, 'gaussians': gaussians}
            tables.setdefault(name, []).extend(keys | row for row in rows)
    return tables
