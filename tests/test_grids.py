import nibabel as nb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from nibabel.eulerangles import euler2mat
from nibabel.processing import resample_from_to

from hipseg_bids.imaging.grids import Grid, Volume, fit_affine, rigid_part
from hipseg_bids.imaging.patches import Patch, most_probable
from tests.helpers import blob

seeds = st.integers(0, 10_000)


def random_affine(seed):
    random = np.random.default_rng(seed)
    matrix = euler2mat(*random.uniform(-3, 3, 3)) * random.uniform(0.6, 2, 3)
    return from_matvec(matrix * random.choice([-1, 1], 3), random.normal(0, 50, 3))


@given(seeds)
def test_canonical_and_shrunk_views_leave_the_anatomy_in_place(seed):
    volume = Volume(np.pad(blob(seed, (12, 14, 10)), 8), random_affine(seed))
    assert nb.aff2axcodes(volume.canonical().affine) == ('R', 'A', 'S')
    assert np.allclose(volume.canonical().centre_of_mass(), volume.centre_of_mass())
    shrunk = volume.shrunk(3.0)
    assert np.allclose(shrunk.centre_of_mass(), volume.centre_of_mass(), atol=0.6)
    size = volume.data.sum() * volume.grid.voxel_mm3
    assert shrunk.data.sum() * shrunk.grid.voxel_mm3 == pytest.approx(size, rel=1e-4)


@given(seeds)
def test_sampling_equals_nibabel(seed):
    volume = Volume(np.pad(blob(seed), 1).astype('f4'), random_affine(seed))
    grid = Grid.centred((12, 12, 12), 1.5).moved(from_matvec(np.eye(3), volume.centre_of_mass()))
    image = nb.Nifti1Image(volume.data, volume.affine)
    expected = resample_from_to(image, (grid.shape, grid.affine), order=1).get_fdata()
    assert np.allclose(volume.sample(grid), expected, atol=1e-4)
    assert np.allclose(Patch.from_volume(volume, grid).whole(grid.shape), expected, atol=1e-4)


@given(seeds)
def test_an_affine_is_recovered_and_its_rigid_part_keeps_the_pivot(seed):
    affine, points = random_affine(seed), np.random.default_rng(seed).normal(0, 30, (20, 3))
    assert np.allclose(fit_affine(points, apply_affine(affine, points)), affine)
    rigid = rigid_part(affine, points[0])
    assert np.allclose(rigid[:3, :3] @ rigid[:3, :3].T, np.eye(3))
    assert np.allclose(apply_affine(rigid, points[0]), apply_affine(affine, points[0]))


@given(seeds, st.lists(st.tuples(st.integers(0, 20), st.integers(0, 12)), min_size=3, max_size=3))
def test_a_patch_stands_for_the_whole_image(seed, spans):
    image = np.pad(blob(seed, (12, 12, 12)), 10)
    window = tuple(slice(start, start + size) for start, size in spans)
    assert np.array_equal(Patch.around(image).within(window), image[window])


def test_the_likeliest_label_wins_and_the_first_wins_a_tie():
    window = (slice(0, 4), slice(0, 1), slice(0, 1))
    rows = {17: [0.9, 0.6, 0.7, 0.5], 18: [0.1, 0.8, 0.7, 0.5]}
    patches = {key: Patch(np.float32(row).reshape(4, 1, 1), window) for key, row in rows.items()}
    assert most_probable(patches).within(window).ravel().tolist() == [17, 18, 17, 0]


@given(seeds, st.permutations(range(3)), st.sets(st.integers(0, 2)))
def test_block_means_do_not_depend_on_the_layout_in_memory(seed, order, flipped):
    data = np.random.default_rng(seed).integers(0, 3000, (13, 9, 11), np.int16)
    stored = np.flip(data, tuple(flipped)).transpose(order).copy()
    view = np.flip(stored.transpose(np.argsort(order)), tuple(flipped))
    expected = data[:12, :8, :9].reshape(3, 4, 4, 2, 3, 3).mean(axis=(1, 3, 5))
    assert np.allclose(Volume(view, np.diag([1, 2, 1.3, 1])).shrunk(4).data, expected)
