"""A study's own results, from simulated records: who is analysed, and what is found."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from hipseg_bids.errors import DataError, UsageError
from hipseg_bids.group.study import analyse_study
from hipseg_bids.outputs.record import Edit
from hipseg_bids.settings import Settings
from tests.cohorts import changed_record, new_record, write_cohort
from tests.helpers import run_app, table
from tests.oracle import ask_r

PEOPLE = 33
MODELS = {
    'main': 'hippocampus_total_mm3 ~ Group + age + sex + icv_mm3',
    'visits': 'hippocampus_L_mm3 ~ group + age + (1 | participant_id)',
}


def analyse(root, **settings):
    """Run the group level in this process, and give its warnings."""
    base = Settings(root / 'bids', root / 'out', root / 'work', reports=False)
    return '\n'.join(analyse_study(replace(base, **settings)).warnings)


def change_table(root, change):
    path = root / 'bids/participants.tsv'
    change(pd.read_csv(path, sep='\t')).to_csv(path, sep='\t', index=False)


def record_of(root, person, session='2'):
    name = f'sub-{person}/ses-{session}/anat/sub-{person}_ses-{session}_measures.json'
    return changed_record(root / 'out', name)


def flag(record, *flags):
    for row, value in zip(record.tables.quality, flags, strict=True):
        row.flag = value


@pytest.fixture(scope='module')
def study(tmp_path_factory):
    """Give a finished study in which m0 reports 50 mm³ more than it counts."""
    root = tmp_path_factory.mktemp('study')
    write_cohort(root, PEOPLE, methods=1, sessions=2)
    for path in root.glob('out/sub-*/*/anat/*_measures.json'):
        with changed_record(root / 'out', path) as record:
            for row in record.tables.volumes:
                row.reported_mm3 = row.volume_mm3 + 50 if row.method == 'm0' else None
    with record_of(root, '001') as record:
        flag(record, 'fail', 'pass')
    change_table(root, lambda it: it.rename(columns={'sex': 'gender', 'age': 'age_at_scan'}))
    models = [f'--model={name}={formula}' for name, formula in MODELS.items()]
    run_app(root / 'bids', root / 'out', 'group', '--controls', 'group=cn', *models)
    return root


@pytest.fixture
def small(tmp_path):
    write_cohort(tmp_path, 12)
    return tmp_path


def test_the_headline_and_own_models_equal_r_on_the_wide_table(study):
    code = f"""
        library(lmerTest); d$group <- d$Group <- relevel(factor(d$group), "CN")
        main <- lm({MODELS['main']}, d[d$analysed == "True", ])
        visits <- lmer({MODELS['visits']}, d[d$visit_scan == "True", ])
        unname(rbind(cbind(coef(summary(main))[, c(1, 4)], nobs(main)),
                     cbind(coef(summary(visits))[, c(1, 5)], nobs(visits))))
    """
    expected = ask_r(code, table(study / 'out', 'wide')).to_numpy()
    models = table(study / 'out', 'models')
    assert list(models['term'][:3]) == ['Intercept', 'Group[T.AD]', 'Group[T.MCI]']
    assert np.allclose(models[['estimate', 'p', 'n']], expected, rtol=1e-3, atol=0)
    assert set(models['n']) == {PEOPLE - 1, 2 * PEOPLE - 1}
    total = table(study / 'out', 'headline_tests').query('measure == "total"')
    assert np.allclose(total[['estimate', 'p']], expected[1:3, :2], rtol=1e-6, atol=0)
    means = table(study / 'out', 'headline_means').set_index(['measure', 'group'])['adjusted_mean']
    assert means['total', 'AD'] - means['total', 'CN'] == pytest.approx(expected[1, 0])
    assert set(table(study / 'out', 'contrasts')['group_b']) == {'CN'}


def test_own_results_use_the_reported_volume(study):
    wide = table(study / 'out', 'wide').set_index('scan')
    assert np.allclose((wide['hippocampus_R_mm3'] - wide['m0_hippocampus_R_mm3']), 50)
    assert wide['hippocampus_total_mm3'].isna().sum() == 1
    change = table(study / 'out', 'change').query('structure == "hippocampus" and hemi == "R"')
    own = change[change['headline']].set_index('baseline_scan')
    assert (set(own['method']), set(own['measure'])) == ({'m0'}, {'reported_mm3'})
    assert np.allclose(own['baseline_mm3'], wide.loc[own.index, 'hippocampus_R_mm3'])


def test_head_size_is_adjusted_for_among_the_controls(study):
    wide = table(study / 'out', 'wide').query('analysed and group == "CN"')
    assert wide['hippocampus_R_adjusted_mm3'].corr(wide['icv_mm3']) == pytest.approx(0, abs=1e-6)


def test_the_page_opens_with_the_result_and_names_its_columns(study):
    page = (study / 'out/group.html').read_text()
    first = page.partition('<h2 id="section1">')[2].partition('<h2')[0]
    assert 'Adjusted for age, sex and head size' in first
    assert 'smaller in AD than in CN' in first
    assert 'Age comes from the column age_at_scan. Sex comes from the column gender.' in page
    sidecar = json.loads((study / 'out/group/wide.json').read_text())
    assert 'age_at_scan' in sidecar['age']['Description']
    people = table(study / 'out', 'wide').query('analysed and group == "AD"')
    rows = table(study / 'out', 'demographics').query('group == "AD"').set_index('variable')
    assert rows['mean']['age'] == pytest.approx(people['age'].mean())
    assert rows.loc['sex', 'n'].tolist() == people['sex'].value_counts()[['F', 'M']].tolist()


def test_each_visits_best_scan_is_analysed(small):
    names = ['ce-gad', 'space-MNI', 'run-2', 'run-2', 'ce-gad', 'run-10', 'run-2']
    for person, name in zip('1234566', names, strict=True):
        with new_record(small / 'out', f'sub-00{person}_ses-2_{name}'):
            pass
        with record_of(small, f'00{person}') as record:
            flag(record, *['fail' if person in '45' else 'check'] * 2)
    analyse(small)
    wide = table(small / 'out', 'wide').set_index('scan')
    chosen = [name[13:] for name in wide.index[wide['analysed']]]
    assert chosen == ['', '', '_run-2', '_run-2', '_ce-gad', '_run-2', *[''] * 6]
    assert 'contrast-enhanced' in wide['choice']['sub-001_ses-2_ce-gad']
    assert np.isnan(wide['hippocampus_L_mm3']['sub-002_ses-2_space-MNI'])
    assert set(table(small / 'out', 'volume_summary').query('group == "all"')['n']) == {12}


def test_everyone_is_accounted_for_once(small):
    for scan in 'sub-t_space-MNI', 'sub-u_ses-drug', 'sub-u_ses-placebo', 'sub-norow':
        with new_record(small / 'out', scan):
            pass
    for person in '001', '002':
        with record_of(small, person) as record:
            record.input = structs.replace(record.input, sha256='same')
    for person, flags in ('003', ('fail', 'fail')), ('004', ('pass', 'fail')):
        with record_of(small, person) as record:
            flag(record, *flags)
    (small / 'exclude.tsv').write_text('scan\treason\nsub-005_ses-2\tmotion\n')
    change_table(small, lambda it: it.assign(age=it['age'].mask(it.index == 5, -999)))
    with (small / 'bids/participants.tsv').open('a') as file:
        file.write('P13\t70\tF\tAD\n')
    warnings = analyse(small, exclude=small / 'exclude.tsv')
    for words in 'P13', 'sub-norow', 'sub-001_ses-2, sub-002_ses-2', 'sub-t', 'sub-u', '-999':
        assert words in warnings
    steps = table(small / 'out', 'left_out').set_index('participant_id')['step']
    causes = {
        'P13': 'no folder',
        'sub-005': 'excluded',
        'sub-001': 'another',
        'sub-002': 'another',
    }
    causes |= {'sub-t': 'space', 'sub-u': 'order', 'sub-003': 'neither', 'sub-norow': 'no group'}
    causes |= {'sub-006': 'no age', 'sub-004': 'one side'}
    assert sorted(steps.index) == sorted(causes)
    assert all(cause in steps[person] for person, cause in causes.items())
    remaining = table(small / 'out', 'inclusion')['remaining']
    assert (remaining.iloc[0], remaining.iloc[-1]) == (16, 6)
    assert not (small / 'out/group/change.tsv').exists()
    analyse(small, session_order=('ses-placebo', 'ses-drug'))
    assert set(table(small / 'out', 'change')['baseline_scan']) == {'sub-u_ses-placebo'}


def test_a_corrected_mask_is_the_headline_volume_but_no_method(study, tmp_path):
    root = shutil.copytree(study, tmp_path / 'copy')
    with record_of(root, '002') as record:
        own = [row for row in record.tables.volumes if row.method == 'm0']
        rows = [
            structs.replace(row, method='edited', volume_mm3=3e3, reported_mm3=3e3) for row in own
        ]
        record.edit = Edit(
            sha256='', scan_sha256=record.input.sha256, volumes=rows, quality=record.tables.quality
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('hipseg_bids.group.standing.measure_edit', lambda *_: None)
        analyse(root)
    wide = table(root / 'out', 'wide').set_index('scan')
    assert wide['hippocampus_total_mm3']['sub-002_ses-2'] == 6000
    change = table(root / 'out', 'change').query('headline and participant_id == "sub-002"')
    assert (set(change['baseline_mm3']), len(change)) == ({3000}, 4)
    for name in 'success', 'volume_summary', 'contrasts', 'concordance':
        assert 'edited' not in (root / f'out/group/{name}.tsv').read_text()


def test_a_follow_up_that_is_another_persons_file_gives_no_change(tmp_path):
    write_cohort(tmp_path, 3, methods=1, sessions=2)
    for person in '001', '002':
        with record_of(tmp_path, person, '10') as record:
            record.input = structs.replace(record.input, sha256='same')
    analyse(tmp_path)
    assert set(table(tmp_path / 'out', 'change')['participant_id']) == {'sub-003'}
    wide = table(tmp_path / 'out', 'wide')
    assert (wide['analysed'].sum(), wide['visit_scan'].sum()) == (3, 4)


def test_a_study_of_one_side_has_a_result(small):
    rows = ''.join(f'sub-{person:03}_ses-2\tL\n' for person in range(1, 13))
    (small / 'exclude.tsv').write_text(f'scan\themi\n{rows}')
    analyse(small, exclude=small / 'exclude.tsv')
    assert set(table(small / 'out', 'headline_tests')['measure']) == {'R'}


def test_too_few_controls_are_named(small):
    change_table(small, lambda it: it.assign(group=list('caaaabbbbbaa')))
    assert 'of the controls' in analyse(small, controls=('group', 'c'), mixed_model='paper')


def test_bands_of_age_are_not_adjusted_for_age(small):
    change_table(small, lambda it: it.assign(group=np.where(it['age'].rank() > 6, 'old', 'young')))
    assert 'not adjusted for age' in analyse(small)
    assert set(table(small / 'out', 'headline_tests')['covariates']) == {'sex icv_mm3'}
    assert 'age' not in set(table(small / 'out', 'mixed_model')['term'])
    assert 'wrong sign' in analyse(small, covariates=('age',))


def test_codes_are_never_fitted_as_a_slope_unasked(small):
    change_table(small, lambda it: it.assign(coil=[1, 1, 2, 2, 3, 3] * 2, junk=['x', *range(11)]))
    for asked in {'covariates': ('coil',)}, {'models': (('a', 'icv_mm3 ~ coil'),)}:
        with pytest.raises(DataError, match='--categorical coil'):
            analyse(small, **asked)
    analyse(small, covariates=('coil',), categorical=('coil',))
    assert table(small / 'out', 'mixed_model').set_index('term')['df_num']['coil'] == 2
    assert table(small / 'out', 'wide')['junk'][0] == 'x'


@pytest.mark.parametrize(
    ('asked', 'cause'),
    [
        ({'controls': ('group', 'HC')}, "no one level 'HC'"),
        ({'models': (('a', 'icv_mm3 ~ iq'),)}, "--model a: wide.tsv has no column 'iq'"),
        ({'models': (('a', 'group ~ age'),)}, 'group does not hold numbers'),
    ],
)
def test_what_the_user_asks_for_must_exist(small, asked, cause):
    with pytest.raises(UsageError, match=cause):
        analyse(small, **asked)


@pytest.mark.parametrize('model', [None, 'paper'])
def test_a_method_with_one_person_neither_wins_nor_breaks_the_model(small, model):
    with record_of(small, '001') as record:
        for rows in record.tables.volumes, record.tables.metrics:
            copies = [structs.replace(row, method='rare') for row in rows if row.method == 'm0']
            rows += copies
        for row in copies:
            row.dice = 0.999
        record.methods['rare'] = record.methods['m0']
    assert analyse(small, group_column='memory', mixed_model=model).count('people: rare') == 3
    assert 'rare' not in (small / 'out/group/best_methods.tsv').read_text()
    tests = table(small / 'out', 'mixed_model')
    assert (tests['p'].count(), set(tests['n'])) == (5, {12})
