"""The areas along the axis, the surfaces, and the test of groups."""

from collections import Counter

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from scipy import integrate, stats

from hipseg_bids.errors import DataError
from hipseg_bids.extras.shape import POSITIONS, Profiles, Side
from hipseg_bids.group.stats.profiles import permutation_test, term_of
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.measures.shape import area_profile
from hipseg_bids.measures.surfaces import surface_of
from tests.cohorts import changed_record, put_extra, write_cohort
from tests.helpers import blob, run_app, table, voxels
from tests.test_participant import assert_valid_bids

FORWARDS = np.array([0.0, 1.0, 0.0])
BEND_MM, ARC_MM = 35, 46


def radius_at(position):
    return 6.5 - 3 * position


def horn(spacing=(1, 1, 1), angles=(0, 0, 0), gone=(0, 0)):
    """A bent tube that narrows towards the back, less the positions ``gone``."""
    grid = Grid.centred((64 / np.abs(spacing)).astype(int), 1.0)
    grid = grid.moved(from_matvec(euler2mat(*angles) * spacing))
    x, y, z = np.moveaxis(grid.points(), -1, 0)
    position = 0.5 - np.arctan2(y, x + BEND_MM) * BEND_MM / ARC_MM
    inside = np.hypot(np.hypot(x + BEND_MM, y) - BEND_MM, z) < radius_at(position)
    inside &= (abs(position - 0.5) < 0.5) & ~((gone[0] < position) & (position < gone[1]))
    return Volume(inside, grid.affine)


def measured(mask, forwards=FORWARDS):
    length, areas = area_profile(mask, forwards, len(POSITIONS))
    volume = mask.data.sum() * mask.grid.voxel_mm3
    assert length * integrate.trapezoid(areas, POSITIONS) == pytest.approx(volume, rel=1e-6)
    return length, areas


@pytest.mark.parametrize(
    ('spacing', 'angles', 'tolerance'),
    [
        ((1, 1, 1), (0.1, 0.2, 0.3), 0.02),
        ((-1, 1, 1), (1.9, 0.4, -0.7), 0.02),
        ((0.5, 0.5, 0.5), (0.3, 0, 0.6), 0.015),
        ((0.9, -0.9, 3), (0.3, 0.5, 0.6), 0.05),
        ((2, 2, 2), (0.3, 0.2, 0.6), 0.05),
    ],
)
def test_the_areas_are_those_of_a_known_tube_on_any_grid(spacing, angles, tolerance):
    length, areas = measured(horn(spacing, angles))
    assert length == pytest.approx(ARC_MM, abs=1.5)  # its chord is 43 mm
    errors = areas / (np.pi * radius_at(POSITIONS) ** 2) - 1
    assert np.abs(errors[3:-3]).mean() < tolerance


def test_an_error_in_the_given_direction_hardly_matters():
    mask = horn(angles=(0.1, 0.2, 0.3))
    tilted = euler2mat(0.1, 0, 0.1) @ FORWARDS
    assert measured(mask, tilted)[1][2:-2] == pytest.approx(measured(mask)[1][2:-2], rel=0.03)


def test_a_gap_a_resected_front_and_a_stray_voxel():
    length, areas = measured(horn(gone=(0.4, 0.6)))
    assert length == pytest.approx(ARC_MM, abs=1.5)
    assert areas[20] < 1
    assert areas[[8, 32]] == pytest.approx(np.pi * radius_at(POSITIONS[[8, 32]]) ** 2, rel=0.07)
    length, areas = measured(horn(gone=(-1, 0.6)))
    assert length == pytest.approx(0.4 * ARC_MM, abs=1.5)
    assert areas[20] == pytest.approx(np.pi * radius_at(0.8) ** 2, rel=0.07)
    whole, strayed = horn(), horn()
    strayed.data[60, 0, 60] = True
    assert measured(strayed)[0] == pytest.approx(measured(whole)[0], abs=0.2)
    with pytest.raises(DataError, match='no axis'):
        measured(Volume(np.ones((9, 3, 9), bool), np.eye(4)))


def assert_closed(triangles):
    """Each edge must be walked once in each direction."""
    edges = Counter(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    assert set(edges.values()) == {1}
    assert all((end, start) in edges for start, end in edges)


def winding_number(points, triangles, place):
    """Give 1 inside a surface with outward normals, and 0 outside, from its solid angle."""
    a, b, c = corners = points[triangles.T].astype(float) - place
    corners /= np.linalg.norm(corners, axis=-1, keepdims=True)
    cosines = (a * b + b * c + c * a).sum(axis=1)
    return np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + cosines).sum() / (2 * np.pi)


@given(st.integers(0, 10_000), st.sampled_from([(1, 1, 1), (-1, 0.7, 3)]), st.booleans())
def test_a_surface_is_closed_and_holds_its_mask(seed, spacing, is_ragged):
    random, data = np.random.default_rng(seed), blob(seed, (14, 16, 12))
    data ^= is_ragged & (random.random(data.shape) < 0.02)
    mask = Volume(data, from_matvec(euler2mat(0.3, 0.1, 1) * spacing, (40, -7, 100)))
    surface = surface_of(mask)
    assert_closed(surface.triangles)
    assert surface.volume_mm3 == pytest.approx(data.sum() * mask.grid.voxel_mm3, rel=0.02)
    for inside in True, False:
        place = apply_affine(mask.affine, random.choice(np.argwhere(data == inside)))
        found = winding_number(surface.points, surface.triangles, place)
        assert found == pytest.approx(int(inside), abs=1e-3)


def people_and_areas(count, seed=0):
    random = np.random.default_rng(seed)
    people = pd.DataFrame({'group': np.resize(list('abc'), count)})
    people['age'] = random.normal(60, 8, count) + 6 * (people['group'] == 'a')
    noise = random.normal(0, 3, (count, 9)).cumsum(axis=1)
    return people, 100 - people[['age']].to_numpy() + noise


@pytest.mark.parametrize('pair', [('b', 'a'), ('c', 'a'), None])
def test_the_statistics_are_those_of_the_linear_model(pair):
    people, areas = people_and_areas(45)
    if pair is None:
        people['group'] = np.random.default_rng(1).normal(20, 4, 45)
    found = permutation_test(*term_of(people, ['age'], pair), areas, 0)
    fit = smf.ols('y ~ group + age', people.assign(y=areas[:, 4])).fit()
    term = f'group[T.{pair[0]}]' if pair else 'group'
    assert found.estimates[4] == pytest.approx(fit.params[term])
    assert found.t[0, 4] == pytest.approx(fit.tvalues[term])
    assert found.p[4] == pytest.approx(fit.pvalues[term], abs=0.03)


def test_corrected_p_values_are_uniform_when_only_a_covariate_matters():
    smallest = []
    for seed in range(200):
        people, areas = people_and_areas(18, seed)
        found = permutation_test(*term_of(people, ['age'], ('b', 'a')), areas, 0)
        smallest.append(found.corrected().min())
    assert stats.kstest(smallest, 'uniform').pvalue > 0.01


def test_the_group_level_places_a_loss_and_doubts_one_that_is_due_to_length(tmp_path):
    """In AD the left head is thinner, and the right has lost its front 12 mm."""
    write_cohort(tmp_path, 36, methods=1)
    out, random = tmp_path / 'out', np.random.default_rng(0)
    for path in sorted(out.glob('sub-*/*/anat/*_measures.json')):
        number, sides = int(path.name[4:7]), {}
        for hemi in 'LR':
            is_ill = number % 3 == 2
            length = random.normal(46, 0.3) - 12 * (is_ill and hemi == 'R')
            from_back = (1 - POSITIONS) * length
            areas = np.interp(from_back, [0, 22, 35, 46], [40, 70, 140, 60])
            areas *= 1 - 0.25 * (is_ill and hemi == 'L') * (POSITIONS < 0.35)
            areas *= random.normal(1, 0.04) + random.normal(0, 0.02, len(areas))
            sides[hemi] = Side('ok', length, tuple(areas))
        with changed_record(out, path.relative_to(out)) as record:
            record.tables.quality[0].flag = 'fail' if number == 3 else 'pass'
            record.best_method = method = record.tables.quality[0].method
            digest = record.mask_digests()[method]
            put_extra(record, 'shape', Profiles(sides, (0, 1, 0), method, digest))
    (out / 'review.tsv').write_text('scan\themi\tverdict\nsub-005_ses-2\tL\treject\n')
    done = run_app(tmp_path / 'bids', out, 'group', '--controls', 'group=CN', '--nprocs', 1)
    tests = table(out, 'shape_tests')
    assert all('age' in names for names in tests['covariates'])
    assert tests.query('group_a == "MCI"')['p_overall'].min() > 0.05
    left, right = (rows for _, rows in tests.query('group_a == "AD"').groupby('hemi'))
    assert (left['n_a'].max(), left['n_b'].max(), right['n_a'].max()) == (11, 11, 12)
    assert list(left.query('p_overall < 0.05')['position']) == list(POSITIONS[POSITIONS < 0.35])
    misplaced = right.query('p_overall < 0.05 and position > 0.4')
    assert len(misplaced) > 5
    assert misplaced['place_in_doubt'].all()
    assert not left['place_in_doubt'].any()
    assert 'may be at the wrong place' in done.stderr
    page = (out / 'group.html').read_text()
    assert 'left hippocampus is thinner in AD than in CN at positions 0 to 0.325' in page
    assert 'Its axis is also shorter in AD' in page
    assert 'may be at the wrong place' in page
    assert 'much shorter than most' in done.stderr

    flags = '--group-column', 'memory', '--covariates', 'sex', '--no-reports'
    run_app(tmp_path / 'bids', out, 'group', *flags)
    slopes = table(out, 'shape_tests').query('hemi == "L"').set_index('position')
    assert slopes.loc[0.2, 'estimate'] > 0
    assert slopes.loc[0.2, 'p_corrected'] < 0.05 < slopes.loc[0.8, 'p_corrected']


def assert_integrates(study, method):
    rows = study.table('shape').dropna(subset='area_mm2').query('scan == "sub-01"')
    assert set(rows['method']) == {method}
    volumes = study.table('volumes').set_index(['scan', 'method', 'hemi', 'structure'])
    for hemi, own in rows.groupby('hemi'):
        found = integrate.trapezoid(own['area_mm2'] * own['length_mm'], own['position'])
        expected = volumes.loc[('sub-01', method, hemi, 'hippocampus'), 'volume_mm3']
        assert found == pytest.approx(expected, rel=1e-3)
    return rows


def test_the_table_and_the_surfaces_follow_the_headline_mask(study):
    only, folder = ('--participant-label', '01'), study.mask().parent
    study.run('--shape', *only, pages=True)
    study.group()
    before = assert_integrates(study, 'hipnet')
    assert before.loc[before['area_mm2'].idxmax(), 'position'] < 0.4  # the head is in front
    assert 'distance from the front' in (study.out / 'sub-01.html').read_text()
    assert_valid_bids(study.out)
    labels = Volume(voxels(study.mask()), nb.load(study.mask()).affine)
    for hemi, value in ('L', 17), ('R', 53):
        name = f'sub-01_hemi-{hemi}_seg-hipnet_hippocampus.surf.gii'
        points, triangles = nb.load(folder / name).agg_data(('pointset', 'triangle'))
        assert_closed(triangles)
        places = apply_affine(labels.affine, np.argwhere(labels.data == value)[::40])
        assert np.allclose([winding_number(points, triangles, each) for each in places], 1)

    study.edit('edited')
    edit = voxels(study.mask('edited'))
    study.save_like_mask(study.mask('edited'), np.where(edit == 53, 0, edit))
    assert 'surfaces show an earlier mask' in study.group()
    after = assert_integrates(study, 'edited')
    assert after['length_mm'].max() < before['length_mm'].min() - 5
    (failed,) = study.table('shape').query('hemi == "R"')['status']
    assert 'no hippocampus' in failed

    study.run(*only)  # without the flag
    assert [path.name for path in folder.glob('*.gii')] == [
        'sub-01_hemi-L_seg-edited_hippocampus.surf.gii'
    ]
    study.mask('edited').unlink()
    study.group()
    assert list(assert_integrates(study, 'hipnet')['area_mm2']) == list(before['area_mm2'])


def test_an_outside_tools_mask_has_a_shape(study):
    flags = study.tool()
    study.mask().unlink()  # which drops hipnet
    study.run('--shape', '--participant-label', '01', *flags, methods=['mytool'])
    study.group()
    assert len(assert_integrates(study, 'mytool')) == 2 * len(POSITIONS)
