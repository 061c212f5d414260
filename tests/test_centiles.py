"""The centiles in the group table and on a person's page."""

import re

import pytest

from tests.cohorts import write_cohort
from tests.helpers import run_app, table

COLUMNS = [
    'participant_id',
    'session_id',
    'scan',
    'structure',
    'measure',
    'z',
    'centile',
    'reference',
    'reason',
]


def put_ages(study, *ages):
    rows = ''.join(f'sub-0{index + 1}\t{age}\tF\n' for index, age in enumerate(ages))
    (study.bids / 'participants.tsv').write_text('participant_id\tage\tsex\n' + rows)


def section(study, label='01'):
    page = (study.out / f'sub-{label}.html').read_text()
    return re.search('<!-- centiles -->(.*)<!-- end of centiles -->', page, re.DOTALL)[1]


def hippocampus(study, label='01'):
    rows = study.table('centiles').query(f'scan == "sub-{label}" and structure == "hippocampus"')
    return rows.set_index('measure')


def test_the_page_follows_the_tables_at_both_levels(study):
    put_ages(study, 30, 8, 'n/a')
    study.run(pages=True)
    written = section(study)
    study.group()
    young = hippocampus(study)
    assert list(study.table('centiles')) == COLUMNS
    assert young['reason'].isna().all()
    assert section(study) == written
    assert f'z {young.z["total"]:+.1f}' in written
    assert written.count('class="visit"') == 3
    for label, reason in ('02', 'only the ages'), ('03', 'no age'):
        assert hippocampus(study, label)['reason'].str.contains(reason).all()
        assert reason in section(study, label)
        assert '<svg' not in section(study, label)

    put_ages(study, 80, 8, 'n/a')
    study.run()
    assert '80.0 years' in section(study)

    put_ages(study, 75, 8, 'n/a')
    (exclusions := study.root / 'exclude.tsv').write_text('scan\themi\nsub-01\tL\n')
    study.edit('edited', '02')
    study.group('--exclude', exclusions)
    old = hippocampus(study)
    assert old['z'].notna().to_dict() == {
        'L': False,
        'R': True,
        'total': False,
        'asymmetry': False,
    }
    assert old.z['R'] > young.z['R']
    assert hippocampus(study, '02')['reason'].str.contains('a person corrected').all()
    written = section(study)
    assert '75.0 years' in written
    assert written.count('class="visit"') == 1
    study.run('--participant-label', '01')
    assert section(study) == written
    assert not (study.out / 'kept').exists()


def test_another_method_has_centiles_only_against_controls(tmp_path):
    write_cohort(tmp_path, 75, methods=1)
    command = tmp_path / 'bids', tmp_path / 'out', 'group', '--no-reports'
    run_app(*command)
    assert table(tmp_path / 'out', 'centiles')['reason'].str.contains('not hold for m0').all()
    run_app(*command, '--controls', 'group=CN')
    rows = table(tmp_path / 'out', 'centiles').query('measure == "total"').dropna(subset='z')
    z = rows['z'].groupby(rows['participant_id'].str[4:].astype(int) % 3).mean()
    assert z[0] == pytest.approx(0, abs=0.2)
    assert z[2] < z[1] < -0.5
    assert rows['reference'].str.fullmatch(r'the \d+ controls of site [AB] \(group=CN\), .*').all()
