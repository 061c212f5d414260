"""Repeat scans: registration, Dice, reliability, image quality and change."""

import json

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage

from benchmarks.retest import FAULTS, moved_copy
from hipseg_bids.errors import UndefinedError
from hipseg_bids.group.stats.reliability import bland_altman, intraclass, repeated
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.halfway import MIN_LIKENESS, register_heads
from hipseg_bids.imaging.image_quality import image_quality
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.inputs.repeats import first_of_repeats
from hipseg_bids.inputs.sources import Source
from tests.cohorts import write_cohort
from tests.helpers import HIPNET_ALONE, dice, run_app, run_both, save, table, voxels
from tests.oracle import ask_r
from tests.test_participant import assert_valid_bids


def ratings(people, scans, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(0, 2, (people, 1)) + random.normal(
        np.arange(scans) / 2, 1, (people, scans)
    )


@pytest.mark.parametrize('shape', [(5, 2), (30, 3)])
def test_iccs_equal_psychs(shape):
    expected = ask_r('psych::ICC(d, lmer = FALSE)$results', pd.DataFrame(ratings(*shape)))
    rows = expected.loc[['Single_random_raters', 'Single_fixed_raters']]
    wanted = rows[['ICC', 'lower bound', 'upper bound']].to_numpy().ravel()
    assert list(intraclass(ratings(*shape)).values()) == pytest.approx(wanted, abs=1e-6)


def test_unequal_numbers_of_scans_agree_with_a_mixed_model():
    values = ratings(300, 3)
    values[:150, 2] = values[:10, 1] = np.nan
    values = repeated(values)
    assert len(values) == 290
    rows = ask_r('psych::ICC(d, missing = FALSE, lmer = TRUE)$results', pd.DataFrame(values))
    found = intraclass(values)
    assert [found['icc_a1'], found['icc_c1']] == pytest.approx(list(rows['ICC'][1:3]), abs=0.01)


def test_bland_altman_by_hand():
    found = bland_altman(np.array([[99.0, 101], [98, 102], [100, 100]]))
    assert (found['bias_percent'], found['abs_difference_percent']) == pytest.approx((2, 2))
    assert found['limit_high_percent'] == pytest.approx(2 + 1.96 * 2)
    assert found['sdc_mm3'] == pytest.approx(1.96 * np.sqrt(20 / 3))


@pytest.mark.parametrize(
    ('values', 'reason'), [([[1, 2]], 'two people'), ([[3, 3], [3, 3]], 'do not vary')]
)
def test_what_is_undefined_has_a_reason(values, reason):
    with pytest.raises(UndefinedError, match=reason):
        intraclass(np.array(values, float))


@pytest.mark.parametrize(
    ('kind', 'names', 'expected'),
    [
        ('session', 'ses-10 ses-2', {'ses-2': 'ses-2', 'ses-10': 'ses-2'}),
        ('session', 'ses-1_run-1 ses-1_run-2 ses-2', {'ses-1_run-1': 0, 'ses-2': 'ses-1_run-1'}),
        (
            'session',
            'ses-1_acq-a ses-1_acq-b ses-2_acq-b',
            {'ses-1_acq-b': 0, 'ses-2_acq-b': 'ses-1_acq-b'},
        ),
        ('session', 'ses-1_acq-a ses-2_acq-b', {'ses-1_acq-a': 0, 'ses-2_acq-b': 'ses-1_acq-a'}),
        ('run', 'ses-1 ses-1_run-2 ses-2_run-1', {'ses-1': 0, 'ses-1_run-2': 'ses-1'}),
    ],
)
def test_which_scans_are_repeats(tmp_path, kind, names, expected):
    paths = [f'sub-1/{name.split("_")[0]}/anat/sub-1_{name}_T1w.nii' for name in names.split()]
    firsts = first_of_repeats([Source(tmp_path, type(tmp_path)(each)) for each in paths], kind)
    found = {scan.name[6:]: first.name[6:] for scan, first in firsts.items()}
    assert found == {name: first or name for name, first in expected.items()}


@pytest.mark.parametrize('sign', [1, -1])
def test_a_known_motion_is_recovered_in_either_contrast(brain, scan, sign):
    moved, truth = moved_copy(brain, np.random.default_rng(0), degrees=20, mm=30)
    shown = Volume(sign * moved.data, moved.affine)
    match = register_heads((brain, shown), (scan.location, locate(moved)))
    assert sign * match.likeness > MIN_LIKENESS
    centres = [box.grid.corners().mean(axis=0) for box in scan.boxes.values()]
    error = apply_affine(match.xfm, centres) - apply_affine(truth, centres)
    assert np.linalg.norm(error, axis=1).max() < 0.2


@pytest.mark.parametrize('measure', FAULTS)
def test_each_measure_of_quality_worsens_with_its_fault(data_dir, measure):
    head = read_scan(data_dir / 'oasis/sub-1003/ses-1/anat/sub-1003_ses-1_T1w.nii.gz')
    xfm = locate(head).std2anat_xfm
    rows = pd.DataFrame([image_quality(FAULTS[measure](head, step), xfm) for step in range(4)])
    assert (rows[[measure, 'composite']].diff()[1:] > 0).all(axis=None), rows


def test_sessions_as_separate_jobs_in_any_order(brain, tmp_path):
    bids, out, random = tmp_path / 'bids', tmp_path / 'out', np.random.default_rng(1)
    names = [f'sub-01/ses-{n}/anat/sub-01_ses-{n}' for n in (1, 2, 3)]
    later, truth = moved_copy(brain, random, degrees=10, mm=10)
    for name, scan in zip(names, [brain, later, brain], strict=True):
        save(bids / f'{name}_T1w.nii', scan)
    flags = ['--segmenters', 'hipnet', '--session-label']
    run_app(bids, out, 'participant', *flags, 3, 2, '--retest', 'session')
    run_both(bids, out, *flags, 1)
    pairs = table(out, 'rescans').query('hemi == "L"').set_index(['scan_a', 'scan_b', 'structure'])
    assert len(pairs) == 3 * 4
    assert pairs['dice']['sub-01_ses-1', 'sub-01_ses-3', 'head'] == 1
    first, second = (voxels(out / f'{name}_seg-hipnet_dseg.nii.gz') == 17 for name in names[:2])
    indices = np.linalg.inv(later.affine) @ truth @ brain.affine
    carried = ndimage.affine_transform(second, indices, output_shape=first.shape, order=0)
    expected = pytest.approx(dice(first, carried), abs=0.005)
    assert pairs['dice']['sub-01_ses-1', 'sub-01_ses-2', 'hippocampus'] == expected
    row = table(out, 'reliability').iloc[0]
    assert (row.n, np.isnan(row.icc_a1), 'two people' in row.reason) == (1, True, True)
    assert 'Registration to the first scan' in (out / 'sub-01.html').read_text()
    assert_valid_bids(out)


def test_another_person_is_flagged_instead_of_scored(data_dir, tmp_path):
    for run, person in enumerate(('1003', '1116')):
        link = tmp_path / f'bids/sub-01/anat/sub-01_run-{run}_T1w.nii.gz'
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(next(data_dir.glob(f'oasis/sub-{person}/ses-1/anat/*.nii.gz')))
    done = run_both(tmp_path / 'bids', tmp_path / 'out', *HIPNET_ALONE, '--retest', 'run')
    assert 'another person' in done.stderr
    assert table(tmp_path / 'out', 'rescans')['dice'].isna().all()
    assert set(table(tmp_path / 'out', 'reliability')['n']) == {0}


def test_one_scan_has_no_reliability(one_scan, tmp_path):
    run_both(one_scan, tmp_path / 'out', *HIPNET_ALONE, '--retest', 'session')
    rows = table(tmp_path / 'out', 'reliability')
    assert rows['icc_a1'].isna().all()
    assert set(rows['reason']) == {'nobody has two scans that are repeats'}


def test_the_group_tables_of_a_cohort(tmp_path):
    write_cohort(tmp_path, 20, sessions=3, subdivisions=2)
    (tmp_path / 'exclude.tsv').write_text('scan\treason\nsub-001_ses-2\ta\nsub-001_ses-10\tb\n')
    run_app(
        tmp_path / 'bids', out := tmp_path / 'out', 'group', '--exclude', tmp_path / 'exclude.tsv'
    )
    keys = ['method', 'hemi', 'structure']
    result = table(out, 'reliability').set_index(keys).loc['m0', 'L', 'part1']
    rows = table(out, 'volumes').set_index(keys).sort_index().loc['m0', 'L', 'part1']
    wide = rows.pivot(index='participant_id', columns='session_id', values='volume_mm3').dropna()
    expected = ask_r('psych::ICC(d, lmer = FALSE)$results', wide)['ICC']
    assert [result.n, result.dice_n] == [19, 19]
    assert [result.icc_a1, result.icc_c1] == pytest.approx(list(expected[1:3]))
    assert result.dice == pytest.approx(0.6, abs=0.02)
    page = (out / 'group.html').read_text()
    assert 'with a Dice under 0.7: m0&#39;s part1 (L and R)' in page
    assert set(table(out, 'reliability_streams')['method']) == {'m0'}
    found = table(out, 'rescan_correlations').groupby('covariate')['r'].mean()
    assert found['age'] < -0.8 < found['sex']
    assert (
        'reported_mm3'
        in json.loads((out / 'group/reliability.json').read_text())['reported_icc_a1'][
            'Description'
        ]
    )
    assert not (out / 'group/change.tsv').exists()


def test_follow_ups_give_change_per_year(tmp_path):
    write_cohort(tmp_path, 3, sessions=2)
    sessions = {
        '001': 'acq_time\nses-2\t2022-01-01\nses-10\t2020-01-01T10:00:00',
        '002': 'age\nses-2\t70\nses-10\t71.5',
    }
    for label, text in sessions.items():
        (tmp_path / f'bids/sub-{label}').mkdir()
        (tmp_path / f'bids/sub-{label}/sub-{label}_sessions.tsv').write_text(f'session_id\t{text}')
    run_app(tmp_path / 'bids', tmp_path / 'out', 'group', '--no-reports')
    rows = table(tmp_path / 'out', 'change').drop_duplicates('participant_id')
    assert list(rows['session_id']) == ['ses-2', 'ses-10', 'ses-10']
    assert list(rows['years']) == pytest.approx([2, 1.5, np.nan], abs=0.01, nan_ok=True)
    rate = (rows['volume_mm3'] / rows['baseline_mm3'] - 1) * 100 / rows['years']
    assert list(rows['yearly_change_percent']) == pytest.approx(list(rate), nan_ok=True)
