"""A person's page in Chromium."""

import re

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine
from playwright.sync_api import expect
from scipy.ndimage import map_coordinates

from hipseg_bids.imaging.boxes import BOX_SHAPE
from hipseg_bids.outputs.record_files import read_record, record_paths
from hipseg_bids.reports.subject import subject_page
from tests.browsing import LAPTOP, TABLET, fits_its_window, opened, press
from tests.helpers import table, voxels

AXES = {'sagittal': (0, 1, 2), 'coronal': (1, 0, 2), 'axial': (2, 0, 1)}  # across, right, up
PIXELS = """canvas => {
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((_, at) => at % 4 === 0).join();
}"""


@pytest.fixture(scope='module')
def record(demo_out):
    return read_record(demo_out, next(record_paths(demo_out)))


@pytest.mark.parametrize('viewport', [LAPTOP, TABLET])
def test_the_answer_comes_first_and_the_viewer_works_by_keyboard(demo_out, browser, viewport):
    with opened(browser, demo_out / 'sub-sim01.html', viewport) as page:
        volume = table(demo_out, 'wide')['hippocampus_L_mm3'][0]
        expect(page.get_by_role('cell', name=f'{volume:,.0f}').first).to_be_in_viewport()
        expect(page.locator('.panel path')).to_have_count(6)
        outline = page.locator('.coronal path').first
        before = outline.get_attribute('d')
        page.get_by_role('slider', name='Left, coronal').focus()
        press(page, 'ArrowRight')
        assert outline.get_attribute('d') not in ('', before)
        press(page, 'End')
        assert outline.get_attribute('d') == ''
        page.locator('.coronal').first.hover()
        page.mouse.wheel(0, 100)
        expect(page.get_by_role('img', name='Left side, coronal slice 75 of 76')).to_be_visible()

        for name in 'atlas', 'disagreement':
            page.get_by_label(name, exact=True).press('Space')
        expect(page.locator('path.method-atlas')).to_have_count(6)
        expect(page.locator('.sagittal path.disputed').first).to_be_visible()
        press(page, 'o')
        expect(page.locator('.panel path')).to_have_count(0)
        page.get_by_text('Volumes by every method').press('Enter')
        assert fits_its_window(page)


def test_each_plane_shows_the_scan_and_its_mask_the_right_way_round(
    demo, demo_out, record, browser
):
    image = nb.load(demo / record.input.name)
    labels = voxels(demo_out / record.methods['hipnet'].mask_file)
    with opened(browser, demo_out / 'sub-sim01.html') as page:
        for row, (hemi, value) in enumerate({'L': 17, 'R': 53}.items()):
            affine = np.vstack([np.reshape(record.slice_affines[hemi], (3, 4)), [0, 0, 0, 1]])
            assert (np.diag(image.affine @ affine)[:3] > 0.5).all()  # right, forwards and up
            for plane, (across, right, up) in AXES.items():
                panel = page.locator(f'.{plane}').nth(row)
                index = int(re.search(r'slice (\d+)', panel.get_attribute('aria-label'))[1]) - 1

                def sample(data, x, y, axes=(across, right, up), index=index, affine=affine):
                    """Look up a point of the panel, in millimetres from its upper left corner."""
                    places = np.empty((*np.shape(x), 3))
                    for axis, along in zip(
                        axes, (index, x - 0.5, BOX_SHAPE[axes[2]] - 0.5 - y), strict=True
                    ):
                        places[..., axis] = along
                    return map_coordinates(data, apply_affine(affine, places).T, order=1).T

                shown = np.fromstring(panel.locator('canvas').evaluate(PIXELS), sep=',')
                y, x = (np.mgrid[: 4 * BOX_SHAPE[up], : 4 * BOX_SHAPE[right]] + 0.5) / 4
                expected = sample(image.get_fdata(), x, y)
                assert np.corrcoef(shown, expected.ravel())[0, 1] > 0.97
                path = panel.locator('path').get_attribute('d')
                x, y = np.array(re.findall(r'[\d.]+', path), float).reshape(-1, 2).T
                assert np.abs(sample(1.0 * (labels == value), x, y) - 0.5).mean() < 0.03


def test_a_page_of_many_scans_stays_small_and_shows_them_all(demo_out, record, browser, tmp_path):
    (tmp_path / 'sub-sim01').symlink_to(demo_out / 'sub-sim01')
    content = subject_page(tmp_path, [record] * 12, [], [], [], [[]] * 12)
    assert 1.2e6 < len(content) < 1.5e6
    (tmp_path / 'page.html').write_bytes(content)
    with opened(browser, tmp_path / 'page.html') as page:
        expect(page.locator('.panel')).to_have_count(6 * 12)
