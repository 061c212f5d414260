"""A folder of format version 1 opens whole, and takes further results.

The archive holds two simulated scans with a tracing, a lesion mask and an import, and the output
of release 0.2.0 on them (also with --tissue and --retest), less its logs and cache.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.browsing import opened, press
from tests.helpers import voxels
from tests.studies import Study, contents, trimmed
from tests.test_participant import assert_valid_bids

RECORDED = ['volumes', 'metrics', 'quality', 'raters', 'image_quality', 'lesions', 'rescans']
RECORDED += ['tissue', 'tissue_deciles', 'errors']


class OldStudy(Study):
    def mask(self, method='hipnet', label='01'):
        return self.out / f'sub-01/ses-1/anat/sub-01_ses-1_seg-{method}_dseg.nii.gz'


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / 'data/format_1.tar.xz', tmp_path)
    return OldStudy(tmp_path)


def assert_same(before, after):
    keys = [name for name in before if before[name].dtype != float]
    before, after = (each.sort_values(keys, ignore_index=True) for each in (before, after))
    pd.testing.assert_frame_equal(before, after[before.columns], atol=1e-5, check_dtype=False)


def test_its_masks_can_be_reviewed_without_the_scans(old, browser):
    for path in old.bids.glob('sub-*'):
        shutil.rmtree(path)
    old.group(pages=True)
    with opened(browser, old.out / 'review.html') as page:
        figure = page.get_by_alt_text("Each method's outline")
        assert figure.evaluate('image => image.decode().then(() => image.naturalWidth)')
        press(page, 'a')
        assert page.inner_text('#progress').startswith('Scans left: 1 of 2.')


def test_the_group_level_gives_the_same_tables_and_changes_no_scans_file(old):
    before, files = {name: old.table(name) for name in RECORDED}, contents(old.out, 'sub-*/**/*')
    assert json.loads((old.out / 'dataset_description.json').read_text())['FormatVersion'] == 1
    old.group(pages=True)
    for name, rows in before.items():
        assert len(rows)
        assert_same(rows, old.table(name))
    assert contents(old.out, 'sub-*/**/*') == files
    assert not (old.out / 'kept').exists()


def test_the_participant_level_adds_to_it(old):
    before = {name: old.table(name) for name in ('volumes', 'tissue', 'lesions', 'rescans')}
    masks = contents(old.out, '**/*seg-hipnet*dseg.nii.gz') | contents(old.out, '**/*label-GM*')
    old.run(methods=('atlas',), pages=True)
    old.group()
    for name, rows in before.items():
        now = old.table(name)
        if 'method' in rows:
            assert 'atlas' in set(now['method'])
            rows, now = (each.query('method not in ("atlas", "staple")') for each in (rows, now))
        if name == 'volumes':  # hipnet's earlier masks gain their tails
            is_new = now['structure'].str.endswith('tail')
            assert now.loc[is_new, 'volume_mm3'].count() == 8
            now = now[~is_new]
        assert_same(rows, now)
    assert 'atlas' in set(old.table('errors')['method'])
    assert masks.items() <= contents(old.out).items()
    old.run('--tissue', '--session-label', 1)
    assert not (old.out / 'kept').exists()
    assert b'file://' not in (old.out / 'dataset_description.json').read_bytes()
    assert_valid_bids(old.out)


@pytest.mark.parametrize(
    ('method', 'change'), [('synth', trimmed), ('hipnet', lambda labels: np.roll(labels, 1, 1))]
)
def test_an_edit_in_place_survives_the_upgrade(old, method, change):
    old.save_like_mask(old.mask(method), change(voxels(old.mask(method))))
    edit, volume = old.mask(method).read_bytes(), 8 * (voxels(old.mask(method)) == 17).sum()
    old.group()
    assert old.left()['sub-01_ses-1', 'edited'] == volume
    old.run('--session-label', 1, methods=('hipnet', 'synth'))
    assert old.mask('edited').read_bytes() == edit != old.mask(method).read_bytes()


def test_a_change_that_keeps_every_volume_is_not_overwritten_either(old):
    old.save_like_mask(old.mask('synth'), np.roll(voxels(old.mask('synth')), 1, 1))
    edit = old.mask('synth').read_bytes()
    old.run('--session-label', 1, methods=('synth',))
    assert edit in contents(old.out).values()
