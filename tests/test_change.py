"""The direct change between visits, from the scans to the group's rates."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from hipseg_bids.change.pairs import Pair, PersonPairs, basis_of, pairs_name
from hipseg_bids.files import write_bytes
from hipseg_bids.group.stats.slopes import people_per_arm
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.inputs.protocols import protocol_differences
from hipseg_bids.outputs.record_files import encoded, read_record, record_paths
from tests.atrophy import shrink
from tests.cohorts import write_cohort
from tests.helpers import HIPNET_ALONE, run_app, run_both, save, table, voxels
from tests.oracle import ask_r
from tests.studies import contents

TURN = from_matvec(Rotation.from_euler('xz', [7, -5], degrees=True).as_matrix(), [3, -8, 4])
TRUE_RATES = {'CN': -1.0, 'MCI': -2.5, 'AD': -4.5}


def put(bids, person, session, scan):
    name = f'sub-{person}_ses-{session}'
    return save(bids / f'sub-{person}/ses-{session}/anat/{name}_T1w.nii', scan)


def hippocampi(out):
    rows = table(out, 'change').query('headline and structure == "hippocampus"')
    return rows.set_index(['scan', 'hemi'])


@pytest.fixture(scope='module')
def visits(data_dir, tmp_path_factory):
    """A whole head, then with 5 % less left hippocampus, then by a scanner 1 % out of scale."""
    root = tmp_path_factory.mktemp('visits')
    head, other = map(read_scan, sorted(data_dir.glob('aomic/sub-*/anat/*_T1w.nii.gz')))
    bids, out = root / 'bids', root / 'out'
    put(bids, 'a', 1, head)
    run_app(bids, out, 'participant', *HIPNET_ALONE)
    own = contents(out, 'sub-a/ses-1/**/*.nii.gz')
    labels = voxels(out / 'sub-a/ses-1/anat/sub-a_ses-1_seg-hipnet_dseg.nii.gz')
    smaller, _ = shrink(head, labels == 17, 5)
    put(bids, 'a', 2, Volume(smaller.data.clip(0) ** 0.75, TURN @ head.affine))
    put(bids, 'a', 3, Volume(smaller.data, np.diag([1.01, 1.01, 1.01, 1]) @ head.affine))
    put(bids, 'a', 4, other)
    dates = ''.join(f'ses-{index}\t{2010 + 2 * index}-01-01\n' for index in range(1, 5))
    (bids / 'sub-a/sub-a_sessions.tsv').write_text(f'session_id\tacq_time\n{dates}')
    for sessions in ['4', '3'], ['2']:  # separate jobs, in the wrong order
        run_app(bids, out, 'participant', '--segmenters', 'hipnet', '--session-label', *sessions)
    assert own == contents(out, 'sub-a/ses-1/**/*.nii.gz')
    return root, run_app(bids, out, 'group').stderr


@pytest.fixture
def copied(visits, tmp_path):
    shutil.copytree(visits[0] / 'out', tmp_path / 'out')
    return visits[0] / 'bids', tmp_path / 'out'


@pytest.mark.parametrize(('session', 'scale'), [(2, 0), (3, 3.03)])
def test_a_loss_is_seen_through_pose_gamma_and_scale(visits, session, scale):
    rows = hippocampi(visits[0] / 'out').loc[f'sub-a_ses-{session}']
    assert rows['direct_change_percent'].tolist() == pytest.approx([-5, 0], abs=0.5)
    assert rows['scale_percent'].tolist() == pytest.approx([scale] * 2, abs=0.3)
    rate = rows['direct_change_percent'] / (2 * session - 2)
    assert rows['direct_yearly_change_percent'].tolist() == pytest.approx(rate.tolist(), abs=0.01)
    assert rows['same_head'].all()
    assert set(rows['caution'].fillna('')) == {
        'the scans differ in contrast' if scale == 0 else ''
    }


def test_another_head_gets_no_change_and_is_named(visits):
    root, said = visits
    rows = table(root / 'out', 'change').query('scan == "sub-a_ses-4"')
    assert not rows['same_head'].any()
    assert rows.filter(like='change_').isna().all(axis=None)
    assert table(root / 'out', 'rates')['n_visits'].tolist() == [3] * 3
    assert table(root / 'out', 'wide')['visit_scan'].tolist() == [True, True, True, False]
    assert 'sub-a_ses-4 and sub-a_ses-1' in said
    for page, heading in (
        ('sub-a.html', '<h2>Volumes and verdict'),
        ('group.html', 'Change over time</h2>'),
    ):
        assert 'same head' in (root / 'out' / page).read_text().partition(heading)[0]


def test_an_excluded_baseline_moves_to_the_next_visit(copied, tmp_path):
    (tmp_path / 'exclude.tsv').write_text('scan\treason\nsub-a_ses-1\tmotion\n')
    run_app(*copied, 'group', '--no-reports', '--exclude', tmp_path / 'exclude.tsv')
    rows = hippocampi(copied[1]).loc['sub-a_ses-3']
    assert set(rows['baseline_scan']) == {'sub-a_ses-2'}
    assert rows['direct_change_percent'].tolist() == pytest.approx([0, 0], abs=0.5)


def test_an_edit_counts_at_once_and_an_erased_side_has_no_change(copied):
    bids, out = copied
    run_app(bids, out, 'group', '--no-reports')
    before = hippocampi(out).loc['sub-a_ses-3', 'direct_change_percent']
    mask = read_scan(out / 'sub-a/ses-3/anat/sub-a_ses-3_seg-hipnet_dseg.nii.gz')
    labels = np.where(mask.data == 53, 0, mask.data).astype(np.uint8)
    places = np.argwhere(labels == 17)
    labels[tuple(places[places[:, 1] > np.median(places[:, 1])].T)] = 0
    save(out / 'sub-a/ses-3/anat/sub-a_ses-3_seg-edited_dseg.nii.gz', Volume(labels, mask.affine))
    run_app(bids, out, 'group', '--no-reports')
    left, right = hippocampi(out).loc['sub-a_ses-3'].itertuples()
    assert (left.method, np.isnan(right.direct_change_percent)) == ('edited', True)
    assert 0 < abs(left.direct_change_percent - before['L']) < 1
    assert 'disagree' in left.caution


def test_the_visits_flip_in_chromium(visits, browser):
    page = browser.new_page(offline=True)
    page.goto((visits[0] / 'out/sub-a.html').as_uri())
    flip = page.locator('.flip').first
    assert flip.locator('.later').is_visible()
    flip.get_by_label('ses-1').check()
    assert not flip.locator('.later').is_visible()
    assert page.locator('path.error').count() == 2


def test_real_rescans_hardly_change_whichever_comes_first(data_dir, tmp_path):
    for label in '1003', '1004':
        paths = sorted(data_dir.glob(f'oasis/sub-{label}/ses-*/anat/*_T1w.nii.gz'))
        for session, path in enumerate(paths, 1):
            put(tmp_path / 'bids', label, session, read_scan(path))
    found = []
    for order in ('1', '2'), ('2', '1'):
        flags = ('--no-reports', '--session-order', *order)
        if not found:
            run_both(tmp_path / 'bids', tmp_path / 'out', *HIPNET_ALONE)
        run_app(tmp_path / 'bids', tmp_path / 'out', 'group', *flags)
        found.append(hippocampi(tmp_path / 'out')['direct_change_percent'].to_numpy())
    assert np.abs(found[0]).mean() < 0.45
    assert np.abs(np.log1p(np.array(found) / 100).sum(axis=0)).max() < 0.0002


@pytest.mark.parametrize(
    ('name', 'sidecar', 'expected'),
    [
        ('', {'EchoTime': 0.00301, 'Manufacturer': 'SIEMENS ', 'FlipAngle': 9}, []),
        ('', {'EchoTime': 0.004, 'Manufacturer': 'GE'}, ['Manufacturer', 'EchoTime']),
        ('_acq-fast_ce-gad', {}, ['contrast agent', 'the acq or rec label']),
    ],
)
def test_protocols_are_compared(tmp_path, name, sidecar, expected):
    paths = tmp_path / 'sub-1_ses-1_T1w.nii.gz', tmp_path / f'sub-1_ses-2{name}_T1w.nii'
    (tmp_path / 'sub-1_ses-1_T1w.json').write_text(
        '{"EchoTime": 0.003, "Manufacturer": "Siemens"}'
    )
    paths[1].with_suffix('.json').write_text(json.dumps(sidecar))
    assert protocol_differences(*paths) == expected


def write_follow_ups(root, people, sessions):
    """Write a cohort whose groups lose ``TRUE_RATES``, at uneven intervals."""
    write_cohort(root, people, methods=1, sessions=sessions)
    out, random = root / 'out', np.random.default_rng(1)
    for row in pd.read_csv(root / 'bids/participants.tsv', sep='\t').itertuples():
        records = [read_record(out, path) for path in record_paths(out, row.participant_id)]
        first, *later = sorted(records, key=lambda record: int(record.scan.session_id[4:]))
        rate, pairs = TRUE_RATES[row.group] + random.normal(0, 0.8), []
        lines = ['session_id\tage', f'{first.scan.session_id}\t{row.age}']
        for index, record in enumerate(later, 1):
            years = round(index + random.uniform(-0.3, 0.3), 2)
            lines.append(f'{record.scan.session_id}\t{row.age + years}')
            change = {f'{hemi} hippocampus': rate * years + random.normal(0, 0.5) for hemi in 'LR'}
            names = {'baseline': first.scan.scan, 'scan': record.scan.scan}
            bases = basis_of(first), basis_of(record)
            pairs.append(Pair(**names, bases=bases, same_head=True, change_percent=change))
        write_bytes(out / pairs_name(row.participant_id), encoded(PersonPairs(2, pairs)))
        sessions_table = root / f'bids/{row.participant_id}/{row.participant_id}_sessions.tsv'
        write_bytes(sessions_table, '\n'.join(lines).encode())


@pytest.mark.parametrize(('sessions', 'random'), [(3, '1 + years'), (2, '1')])
def test_rates_and_the_mixed_model_equal_r(tmp_path, sessions, random):
    write_follow_ups(tmp_path, 36, sessions)
    out = tmp_path / 'out'
    run_app(tmp_path / 'bids', out, 'group', '--no-reports', '--controls', 'group=CN')
    model = table(out, 'change_model').set_index('term')
    for group, rate in TRUE_RATES.items():
        assert model.loc[f'years in {group}', 'estimate'] == pytest.approx(rate, abs=0.7)
    formula = model['formula'].iloc[0]
    assert f'({random} | participant_id)' in formula
    data = table(out, 'trajectories').query('measure == "total"')
    fit = f"""library(lmerTest); d$group <- relevel(factor(d$group), "CN")
        control <- lmerControl("bobyqa"); fit <- lmer({formula}, d, control = control)"""
    theirs = ask_r(f'{fit}; coef(summary(fit))', data)
    theirs = theirs.loc[['years', 'years:groupAD', 'years:groupMCI']].iloc[:, [0, 2, 3]]
    ours = model.loc[['years in CN', 'years in AD minus CN', 'years in MCI minus CN']]
    np.testing.assert_allclose(ours[['estimate', 'df', 't']], theirs, rtol=2e-3)
    anova = ask_r(f'{fit}; anova(fit)', data).loc['years:group', ['F value', 'DenDF']]
    np.testing.assert_allclose(
        model.loc['years:group', ['f', 'df_den']].tolist(), anova, rtol=2e-3
    )
    own = data[data['participant_id'] == 'sub-002']
    rates = table(out, 'rates').query('measure == "total"').set_index('participant_id')
    slope = np.polyfit(own['years'], own['direct_change_percent'], 1)[0]
    assert rates.loc['sub-002', 'direct_yearly_change_percent'] == pytest.approx(slope)
    sizes = table(out, 'trial_size').query('measure == "total" and group == "AD"')
    assert sizes['slowed'].tolist() == ['all loss', 'loss beyond CN']
    assert sizes['n_per_arm'].is_monotonic_increasing


def test_the_size_of_a_trial_equals_the_normal_approximation():
    from statsmodels.stats.power import NormalIndPower

    rates = np.random.default_rng(0).normal(-4, 2.5, 60)
    expected = NormalIndPower().solve_power(
        -0.25 * rates.mean() / rates.std(ddof=1), None, 0.05, 0.8
    )
    size, low, high = people_per_arm(rates)
    assert low < size == np.ceil(expected) < high
    assert np.isnan(people_per_arm(-rates)).all()
