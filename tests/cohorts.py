"""Simulated cohorts: records as the participant level writes them, with no images behind them."""

from contextlib import contextmanager
from itertools import combinations, product

import msgspec
import numpy as np

from hipseg_bids.extras import all_extras
from hipseg_bids.extras.lesions import Lesion
from hipseg_bids.extras.person_rows import store_person_rows
from hipseg_bids.extras.rescans import Registration, RescanRow
from hipseg_bids.extras.tissue.rows import (
    ArteryRow,
    DecileRow,
    NucleusRow,
    TissueRow,
    TissueTables,
)
from hipseg_bids.files import write_bytes
from hipseg_bids.inputs.provenance import RAW, InputFile
from hipseg_bids.inputs.reference_files import Origin
from hipseg_bids.inputs.sources import Source
from hipseg_bids.measures.lesions import LesionRow
from hipseg_bids.measures.rows import ImageQualityRow, MetricRow, QualityRow, ScanTables, VolumeRow
from hipseg_bids.outputs.description import write_description
from hipseg_bids.outputs.names import record_name
from hipseg_bids.outputs.record import (
    FORMAT_VERSION,
    ExtraEntry,
    MethodEntry,
    Record,
    ScanKeys,
    Scoring,
    rounded,
)
from hipseg_bids.outputs.record_files import encoded, read_record

GROUPS = {'CN': 0, 'MCI': -350, 'AD': -800}
ORIGIN = Origin('Simulated', generated_by=('Manual',))
STRUCTURES = ('hippocampus', 'amygdala')
DISTANCES = [
    name for name in MetricRow.__struct_fields__ if name.endswith('_mm') and 'loo' not in name
]
COUNTS = [name for name in MetricRow.__struct_fields__ if name.endswith('_voxels')]


def write_cohort(root, people, methods=3, sessions=1, subdivisions=0, tissue=False):
    """Write root/bids/participants.tsv and root/out. Later methods are worse and larger.

    With ``subdivisions`` on each side, the sessions are repeats.
    """
    random, names = np.random.default_rng(0), [f'm{index}' for index in range(methods)]
    if subdivisions and methods > 1:
        names[-1] = 'm0long'
    write_description(root / 'out', root / 'bids', Scoring())
    lines = ['participant_id\tage\tsex\tgroup\tmemory\tscanner\tdataset']
    for person in range(1, people + 1):
        group, age = list(GROUPS)[person % 3], random.integers(55, 90)
        size = 4000 + GROUPS[group] - 15 * (age - 70) + random.normal(0, 250)
        memory = size / 100 + random.normal(0, 3)
        lines.append(f'sub-{person:03}\t{age}\t{"FM"[person % 2]}\t{group}\t{memory:.1f}')
        lines[-1] += f'\t{"AB"[person % 5 < 2]}\t{("Discovery", "validation")[person % 4 < 2]}'
        records = []
        for session in ['2', '10', '11'][:sessions]:
            name = f'sub-{person:03}/ses-{session}/anat/sub-{person:03}_ses-{session}_T1w.nii'
            records.append(_record(name, names, size, random))
            if tissue:
                put_extra(records[-1], 'tissue', _tissues(random))
        if subdivisions:
            _make_repeats(root / 'out', records, subdivisions, age, random)
        for record in records:
            _write(root / 'out', record)
    (root / 'bids').mkdir()
    (root / 'bids/participants.tsv').write_text('\n'.join(lines) + '\n')


@contextmanager
def changed_record(output_dir, name):
    """Give a record to change, and write it back."""
    record = read_record(output_dir, output_dir / name)
    yield record
    _write(output_dir, record)


@contextmanager
def new_record(output_dir, scan, size=4000):
    """Give the record of a further scan, such as sub-001_ses-2_run-2, and write it."""
    folders = [part for part in scan.split('_') if part.startswith(('sub-', 'ses-'))]
    name = '/'.join([*folders, 'anat', f'{scan}_T1w.nii'])
    record = _record(name, ['m0', 'm1', 'm2'], size, np.random.default_rng(size))
    yield record
    _write(output_dir, record)


def put_extra(record, name, content):
    raw = msgspec.Raw(msgspec.json.encode(rounded(content)))
    record.extras[name] = ExtraEntry(title=all_extras()[name].title, finished=True, content=raw)


def _write(output_dir, record):
    record.tables = rounded(record.tables)
    write_bytes(output_dir / record_name(record.source), encoded(record))


def _record(name, names, size, random):
    everyone, icv = [*names, 'staple', 'manual'], 1.5e6 + 200 * size + random.normal(0, 8e4)
    errors = {name: 0.04 + 0.01 * index for index, name in enumerate(names)}
    errors |= {'staple': 0.02, 'manual': 0.06}
    lesion = LesionRow(
        lesion_mm3=float(random.uniform(1e3, 2e5)),
        side=str(random.choice(['L', 'R'])),
        involves_hippocampus=0,
        status='ok',
    )
    volumes, metrics = [], []
    for method, structure, hemi in product(everyone, STRUCTURES, 'LR'):
        keys = {'method': method, 'hemi': hemi, 'structure': structure, 'status': 'ok'}
        volume = size * (1 + errors[method]) - 200 * (hemi == lesion.side) + random.normal(0, 120)
        volumes.append(VolumeRow(**keys, volume_mm3=volume, icv_mm3=icv))
        others = {'manual': [], 'staple': ['manual']}.get(method, everyone)
        for reference in (other for other in others if other != method):
            error = (errors[method] + errors[reference]) * random.uniform(0.8, 1.2)
            error += 2e-7 * lesion.lesion_mm3 * (hemi == lesion.side)
            scores = dict.fromkeys(('dice', 'jaccard', 'precision', 'recall'), 1 - error)
            scores |= {'volumetric_similarity': 1 - error / 2, 'volume_difference': error}
            scores |= dict.fromkeys(DISTANCES, 9 * error) | dict.fromkeys(COUNTS, int(size))
            metrics.append(MetricRow(**keys, reference=reference, **scores))
    quality = [QualityRow(hemi=hemi, flag='pass', reason='', method=names[0]) for hemi in 'LR']
    entry = {'finished': True, 'version': '1', 'status': dict.fromkeys('LR', 'ok')}
    record = Record(
        format_version=FORMAT_VERSION,
        scan=ScanKeys.of(Source.at(None, name)),
        input=InputFile(RAW, name, name),
        app_version='1',
        scoring=Scoring(),
        best_method=names[0],
        raters=names,
        methods_text='Simulated.',
        methods={
            each: MethodEntry(title=each, structures=STRUCTURES, **entry) for each in everyone
        },
        tables=ScanTables(
            volumes=volumes, metrics=metrics, quality=quality, image_quality=[], raters=[]
        ),
    )
    record.methods['manual'].origin = ORIGIN
    put_extra(record, 'lesions', Lesion(lesion))
    return record


def _make_repeats(out, records, subdivisions, age, random):
    """Add subdivisions, of which the second overlaps poorly, and Dice that falls with age."""
    regions = list(product(records[0].raters, 'LR', range(subdivisions)))
    sizes = random.normal(300, 30, len(regions))
    keys = [
        {'method': a, 'hemi': b, 'structure': f'part{c}', 'status': 'ok'} for a, b, c in regions
    ]
    for position, record in enumerate(records):
        put_extra(record, 'rescans', Registration('session', records[0].scan.scan, position))
        record.tables.image_quality = [ImageQualityRow(composite=random.uniform(1, 2))]
        for row, size in zip(keys, random.normal(sizes, 10).tolist(), strict=True):
            record.tables.volumes.append(VolumeRow(**row, volume_mm3=size, reported_mm3=size))
    rows = [
        RescanRow(
            **row,
            scan_a=a.scan.scan,
            scan_b=b.scan.scan,
            contrast='T1w',
            dice=(0.67 if row['structure'] == 'part1' else 0.95)
            - age / 1000
            + random.normal(0, 0.005),
        )
        for a, b in combinations(records, 2)
        for row in keys
    ]
    by_name = sorted(records, key=lambda record: record.scan.scan)
    store_person_rows(out, all_extras()['rescans'], by_name, list(map(rounded, rows)))


def _tissues(random):
    """Let a T2w take 30 ml from CSF and 0.03 from every decile."""
    sizes, tables = random.normal([720, 460, 250], 40), TissueTables('builtin', '1')
    for inputs, gaussians in product(('T1wT2w', 'T1w'), (2, 1)):
        grey, white, fluid = random.normal(sizes - [0, 0, 30 * ('T2w' in inputs)], 4).tolist()
        volumes = {'gm_ml': grey, 'wm_ml': white, 'csf_ml': fluid, 'tiv_ml': grey + white + fluid}
        shift, classes = 0.03 * ('T2w' in inputs), ('GM', 'WM', 'CSF')
        keys, default = {'inputs': inputs, 'gaussians': gaussians}, int(not tables.models)
        tables.models += [
            TissueRow(**keys, **volumes, default=default, engine='builtin', status='ok')
        ]
        tables.arteries += [
            ArteryRow(
                **keys, tissue=name, low_voxels=3, high_voxels=1, ratio=random.normal(3, 0.3)
            )
            for name in classes
        ]
        tables.deciles += [
            DecileRow(
                **keys, tissue=name, decile=n, probability=random.normal(n / 10 - shift, 0.01)
            )
            for name, n in product(classes, range(1, 10))
        ]
        tables.nuclei += [
            NucleusRow(**keys, nucleus=name, step=n / 10, voxels=9, ratio=random.normal(n, 1))
            for name, n in product(('L Putamen', 'R Putamen'), range(1, 10))
        ]
    return tables
