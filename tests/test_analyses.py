"""The group level through the command, on a simulated cohort with two sessions each."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hipseg_bids.extras import lesions
from hipseg_bids.group.analyses.evaluation import item_9
from hipseg_bids.inputs.reference_files import Origin
from tests.browsing import opened
from tests.cohorts import changed_record, put_extra, write_cohort
from tests.helpers import run_app, table
from tests.oracle import ask_r, lmer

PEOPLE = 24
TRICK = '<img src=x onerror=alert(1)> $\\oops$'


@pytest.fixture(scope='module')
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp('study')
    write_cohort(root, PEOPLE, sessions=2)
    with changed_record(root / 'out', 'sub-004/ses-2/anat/sub-004_ses-2_measures.json') as record:
        record.tables.quality[0].flag, record.tables.quality[0].reason = 'fail', 'simulated'
        lesion = lesions.EXTRA.content_of(record)
        lesion.row.side = 'bilateral'
        put_extra(record, 'lesions', lesion)
    people = root / 'bids/participants.tsv'
    people.write_text(people.read_text().replace('MCI', TRICK))
    (root / 'exclude.tsv').write_text(
        'scan\themi\treason\nsub-001_ses-2\t\t=motion\nsub-002_ses-2\tR\tcyst\n'
    )
    flags = ['--exclude', root / 'exclude.tsv', '--trace-sample', 6, '--mixed-model', 'paper']
    flags += ['--compare', 'm0', 'm2', '--compare', 'staple', 'm1']
    run_app(root / 'bids', root / 'out', 'group', *flags)
    return root


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / 'copy')


def first_hippocampi(study):
    """Rebuild the model's rows from the tables, independently of the app."""
    rows = table(study / 'out', 'volumes').merge(
        table(study / 'out', 'quality')[['scan', 'hemi', 'flag']]
    )
    first = rows['session_id'] == np.where(rows['participant_id'] == 'sub-001', 'ses-10', 'ses-2')
    rows = rows[first & (rows['structure'] == 'hippocampus') & (rows['flag'] != 'fail')]
    return rows.merge(pd.read_csv(study / 'bids/participants.tsv', sep='\t'))


def test_the_papers_model_takes_first_scans_without_failed_or_excluded_sides(study):
    rows = first_hippocampi(study)
    assert len(rows) == (2 * PEOPLE - 2) * 5
    expected = ask_r(f'{lmer(["age", "sex"])}; anova(fit)', rows)
    found = table(study / 'out', 'mixed_model').set_index('term').loc[expected.index]
    assert np.allclose(found[['f', 'df_den']], expected[['F value', 'DenDF']], rtol=0.005)


def test_people_are_counted_once(study):
    for name in 'volume_summary', 'evaluation', 'best_methods', 'concordance', 'lesion_sides':
        assert PEOPLE - 3 <= table(study / 'out', name)['n'].max() <= PEOPLE
    metrics = table(study / 'out', 'metrics').query(
        'reference == "manual" and structure == "hippocampus"'
    )
    people = metrics.query('method == "m1"').groupby('participant_id')['dice'].mean()
    row = table(study / 'out', 'evaluation').set_index(['method', 'measure']).loc['m1', 'dice']
    assert (row['ci_low'], row['ci_high']) == pytest.approx(
        stats.ttest_1samp(people, 0).confidence_interval()
    )


def test_the_simulated_truths_are_found(study):
    out = study / 'out'
    best = table(out, 'best_methods').query('reference == "staple"')
    assert set(zip(best['best'], best['second'], best['worst'], strict=True)) == {
        ('m0', 'm1', 'm2')
    }
    assert (
        table(out, 'contrasts').query('group_a == "AD" and group_b == "CN"')['estimate'] < -500
    ).all()
    assert (
        table(out, 'lesion_sides')
        .query('measure == "volume_mm3"')['estimate']
        .between(-300, -100)
        .all()
    )
    rho = (
        table(out, 'lesion_correlations')
        .query('measure == "dice"')
        .groupby('relation')['rho']
        .mean()
    )
    assert rho['ipsilesional'] < -0.5 < -0.2 < rho['contralesional']
    assert table(out, 'ranks').groupby(['reference', 'measure', 'method'])[
        'share'
    ].sum().to_numpy() == pytest.approx(1)
    assert table(out, 'trace_sample')['ks_p'].min() > 0.5


def test_scaling_uses_means_within_people_first(study):
    pair = table(study / 'out', 'metrics').query(
        'method == "m0" and reference == "staple" and structure == "hippocampus"'
    )
    rows = table(study / 'out', 'scaling_residuals').set_index(['measure', 'method', 'other'])
    expected = 1 - pair.groupby('participant_id')['dice'].mean().mean()
    assert rows['distance']['dice', 'm0', 'staple'] == pytest.approx(expected)


def test_the_wide_table_adjusts_for_head_size(study):
    wide = table(study / 'out', 'wide').set_index('scan')
    assert len(wide) == 2 * PEOPLE - 1
    assert (
        wide.loc['sub-004_ses-2', ['m0_hippocampus_L_mm3', 'm0_hippocampus_asymmetry']]
        .isna()
        .all()
    )
    first = wide.loc[first_hippocampi(study)['scan'].unique()]
    assert first['m0_hippocampus_L_adjusted_mm3'].corr(first['icv_mm3']) == pytest.approx(
        0, abs=1e-6
    )
    assert first['m0_hippocampus_L_mm3'].corr(first['icv_mm3']) > 0.3


def test_a_continuous_column_replaces_the_contrasts(copy):
    flags = ['--group-column', 'Memory', '--covariates', 'icv_mm3', '--no-reports']
    run_app(copy / 'bids', copy / 'out', 'group', *flags)
    assert (table(copy / 'out', 'regressions')['ci_low'] > 0).all()
    assert list(table(copy / 'out', 'mixed_model')['term']) == [
        'icv_mm3',
        'group',
        'method',
        'group:method',
    ]
    assert not [*copy.glob('out/group/contrasts.*'), *copy.glob('out/group/figures/*contrasts*')]


def test_a_model_that_cannot_be_fitted_says_why(copy):
    (copy / 'bids/participants.tsv').write_text('participant_id\tgroup\n1\ta\n2\ta\n3\tb\n')
    done = run_app(copy / 'bids', copy / 'out', 'group', '--no-reports')
    assert 'groups of at least 2 people' in done.stderr
    assert not (copy / 'out/group/mixed_model.tsv').exists()
    assert (
        'choose from group'
        in run_app(copy / 'bids', copy / 'out', 'group', '--covariates', 'iq', code=64).stderr
    )


@pytest.mark.parametrize(
    ('makers', 'description', 'verdict'),
    [
        (['Manual'], 'Traced by two radiologists', 'is met'),
        (['FreeSurfer', 'Manual'], '', 'semi-automated'),
        (['Manual'], 'Edited from an atlas', 'semi-automated'),
        (['DLMUSE'], '', 'made by software'),
        ([], '', 'cannot be confirmed'),
    ],
)
def test_item_9_is_judged_by_how_the_reference_was_made(makers, description, verdict):
    assert verdict in item_9(Origin('x', (), makers, description))


def test_without_inputs_each_analysis_says_what_it_needs(demo_out):
    page = (demo_out / 'group.html').read_text()
    for words in (
        '--group-column',
        '--reference DIR',
        '--lesion-masks DIR',
        'a consensus is not an',
    ):
        assert words in page


def test_two_named_methods_are_tested_on_peoples_means(study):
    rows = table(study / 'out', 'paired_tests').set_index(['method', 'measure'])
    scores = table(study / 'out', 'metrics')
    scores = scores.query('structure == "hippocampus" and reference == "manual"')
    for measure, values in ('volume_mm3', first_hippocampi(study)), ('dice', scores):
        people = values.pivot_table(measure, 'participant_id', 'method')
        for one, other in ('m0', 'm2'), ('staple', 'm1'):
            row, test = rows.loc[one, measure], stats.ttest_rel(people[one], people[other])
            ranked = stats.wilcoxon(people[one], people[other]).pvalue
            expected = [len(people), *test.confidence_interval(), test.pvalue, ranked]
            figures = row[['n', 'ci_low', 'ci_high', 'p', 'p_wilcoxon']].tolist()
            assert figures == pytest.approx(expected, rel=1e-5)
    volumes = rows.xs('volume_mm3', level='measure')
    assert volumes['p_adjusted'].min() == pytest.approx(2 * volumes['p'].min())


@pytest.mark.parametrize(('other', 'message'), [('m9', "no method 'm9'"), ('m0', 'two different')])
def test_a_wrong_pair_of_methods_is_refused(study, other, message):
    flags = 'group', '--no-reports', '--compare', 'm0', other
    assert message in run_app(study / 'bids', study / 'out', *flags, code=64).stderr


def test_the_limits_of_agreement_are_those_of_the_differences(study):
    left = first_hippocampi(study).query('hemi == "L"').pivot_table('volume_mm3', 'scan', 'method')
    differences = left['m2'] - left['manual']
    row = table(study / 'out', 'volume_agreement').query('method == "m2" and hemi == "L"')
    expected = differences.mean() + 1.96 * differences.std() * np.array([0, -1, 1])
    assert row.filter(like='_mm3').to_numpy()[0] == pytest.approx(expected)
    assert (study / 'out/group/figures/hipseg_bland_altman_manual.pdf').is_file()


def test_the_page_in_chromium(study, browser):
    with opened(browser, study / 'out/group.html') as page:
        text = page.inner_text('body')
        first = ['Who was analysed', 'What needs attention', 'Hippocampal volume by group']
        assert page.locator('h2').all_inner_texts()[:3] == first
        for words in TRICK, '3 sides of 2 scans', '=motion', 'bilateral: sub-004_ses-2':
            assert words in text
        assert not [name for name in page.locator('th').all_text_contents() if '_' in name]
        shown = page.evaluate('[...document.images].filter(image => image.naturalWidth).length')
        assert shown == len(list(study.glob('out/group/figures/*.pdf')))
        wide = page.locator('details', has_text="Each scan's volumes")
        assert not wide.get_by_role('table').is_visible()
        wide.locator('summary').press('Enter')
        for descending in False, True:
            wide.get_by_text('Total (mm³)').press('Enter')
            *cells, _, last = wide.locator('tbody td:nth-child(8)').all_inner_texts()
            volumes = [int(cell.replace(',', '')) for cell in cells]
            assert (volumes, last) == (sorted(volumes, reverse=descending), 'n/a')
    assert "'=motion" in (study / 'out/group/exclusions.tsv').read_text()
