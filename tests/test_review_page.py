"""Reviewing masks in Chromium."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browsing import LAPTOP, TABLET, fits_its_window, opened, press
from tests.cohorts import changed_record
from tests.helpers import change_times, run_app, table, voxels
from tests.studies import Study, trimmed

TRICK = '</script><img src=x onerror=alert(1)>'
FIRST = 'sub-sim02_acq-simulated'
NOTE = '=HYPERLINK("x") <b>'


@pytest.fixture(scope='module')
def reviewed(demo, demo_out, tmp_path_factory):
    """The demo, with two groups and the left side of its second person flagged fail."""
    root = tmp_path_factory.mktemp('review') / "Ann's $tudy"
    shutil.copytree(demo, root / 'bids')
    shutil.copytree(demo_out, root / 'out', ignore=shutil.ignore_patterns('.work'))
    people = f'participant_id\tgroup\nsub-sim01\tcontrol\nsub-sim02\t{TRICK}\nsub-sim03\tcontrol\n'
    (root / 'bids/participants.tsv').write_text(people)
    with changed_record(root / 'out', f'sub-sim02/anat/{FIRST}_measures.json') as record:
        record.tables.quality[0].flag, record.tables.quality[0].reason = 'fail', TRICK
    run_app(root / 'bids', root / 'out', 'group')
    return root


def save(page, path):
    with page.expect_download() as download:
        press(page, 's')
    assert download.value.suggested_filename == 'review.tsv'
    download.value.save_as(path)
    return [line.split('\t') for line in path.read_text().splitlines()]


def load(page, path, message):
    page.set_input_files('#file', path)
    expect(page.get_by_role('status')).to_contain_text(message)


def marks(page):
    return page.locator('.sides .verdict').all_inner_texts()


def test_a_review_by_keyboard_reaches_the_analyses(reviewed, browser, tmp_path):
    study = Study(Path(shutil.copytree(reviewed, tmp_path / 'study')))
    with opened(browser, study.out / 'review.html') as page:
        assert page.inner_text('#name') == f'{FIRST}_T1w'
        press(page, '1', '4', 'n')
        page.keyboard.type(NOTE)
        press(page, 'Enter', 'ArrowRight', 'x', 'u')
        assert marks(page) == ['not reviewed'] * 2
        press(page, 'a')
        page.reload()
        assert page.inner_text('#progress') == 'Scans left: 1 of 3. Sides rejected: 1.'
        assert page.inner_text('#place').startswith('3 of 3')
        header, *rows = save(page, study.out / 'review.tsv')
        assert (header[:4], len(rows)) == (['scan', 'hemi', 'verdict', 'note'], 4)
        assert [FIRST, 'R', 'reject', '"\'=HYPERLINK(""x"") <b>"'] in [row[:4] for row in rows]

        mask = study.out / f'sub-sim02/anat/{FIRST}_seg-hipnet_dseg.nii.gz'
        study.mask = lambda label: mask
        study.group()
        wide = study.table('wide').set_index('scan').loc[FIRST]
        assert wide[['hippocampus_L_mm3', 'hippocampus_R_mm3']].notna().tolist() == [True, False]
        assert study.table('exclusions')['reason'].tolist() == [f'rejected in review: {NOTE}']

        press(page, 'ArrowLeft', 'ArrowLeft')
        outline = page.locator('.sagittal path').first
        expect(page.locator('#name')).to_have_text(f'{FIRST}_T1w')
        study.save_like_mask(Path(page.inner_text('#correction')), trimmed(voxels(mask)))
        length = outline.bounding_box()['width']
        assert f'changed since it was reviewed: {FIRST} L.' in study.group()
        page.reload()
        assert marks(page) == ['not reviewed', '✗ rejected']
        assert 'changed since it was accepted' in page.inner_text('#details-L')
        assert 'seg-edited' in page.inner_text('#itksnap')
        assert outline.bounding_box()['width'] < 0.9 * length
    assert len(table(study.out, 'verdicts')) == 4

    with opened(browser, reviewed / 'out/review.html') as page:  # on a colleague's computer
        load(page, study.out / 'review.tsv', 'Sides loaded: 4.')
        assert (marks(page), page.input_value('#note-R')) == (['✓ accepted', '✗ rejected'], NOTE)
        assert save(page, tmp_path / 'again.tsv') == [header, *rows]


def test_a_typed_table_loads_whole_or_not_at_all(reviewed, browser, tmp_path):
    typed, text = tmp_path / 'typed.csv', f'Scan,Side,Verdict,Note\r\n{FIRST},,Reject,"a, b"\r\n'
    with opened(browser, reviewed / 'out/review.html') as page:
        typed.write_text(text + 'sub-nobody,L,accept,\r\n')
        load(page, typed, 'in line 3, no scan is called "sub-nobody"')
        assert marks(page) == ['not reviewed'] * 2
        typed.write_text(text, 'utf-8-sig')
        load(page, typed, 'Sides loaded: 2.')
        assert (marks(page), page.input_value('#note-L')) == (['✗ rejected'] * 2, 'a, b')


@pytest.mark.parametrize('viewport', [LAPTOP, TABLET])
def test_the_gallery_is_filtered_and_can_be_blind(reviewed, browser, viewport):
    with opened(browser, reviewed / 'out/review.html', viewport) as page:
        expect(page.locator('.panel')).to_have_count(12)
        expect(page.get_by_role('button', name='Accept both')).to_be_in_viewport()
        assert fits_its_window(page)
        assert TRICK in page.inner_text('#place')
        press(page, 'g', 'a')
        cards = page.locator('.card')
        expect(cards).to_have_count(3)
        assert fits_its_window(page)
        for name, choice, count in (
            ('flag', 'fail', 1),
            ('verdict', 'none', 2),
            ('group', TRICK, 1),
        ):
            page.select_option(f'#{name}', choice)
            expect(cards).to_have_count(count)
            page.select_option(f'#{name}', '')
        page.select_option('#group', 'control')
        press(page, 'b', 'a')
        expect(cards).to_have_count(3)
        assert not re.search('sim0|control', page.inner_text('body'))


def test_the_commands_name_files_that_exist(reviewed, browser):
    assert str(reviewed.parent) not in (reviewed / 'out/review.html').read_text()
    with opened(browser, reviewed / 'out/review.html') as page:
        assert page.inner_text('#itksnap').startswith('itksnap -g "$BIDS_DIR"/sub-sim02/anat/')
        page.get_by_label('Folder of your BIDS data set').fill(str(reviewed / 'bids'))
        for viewer in 'itksnap', 'fsleyes':
            paths = [
                Path(word) for word in shlex.split(page.inner_text(f'#{viewer}')) if '/' in word
            ]
            assert [path.is_file() for path in paths] == [True] * 3
            assert re.search(r'^53 .*Right hippocampus', paths[-1].read_text(), re.MULTILINE)


def test_without_pictures_the_page_says_how_to_get_them(tmp_path, browser):
    study = Study(tmp_path, people=1)
    study.run()
    study.group(pages=True)
    with opened(browser, study.out / 'review.html') as page:
        expect(page.locator('#view')).to_contain_text('without --no-reports')
        cached = change_times(study.out, '.work/**/value.pkl')
        study.run(pages=True)
        study.group(pages=True)
        page.reload()
        expect(page.locator('.panel')).to_have_count(12)
    assert cached == change_times(study.out, '.work/**/value.pkl') != {}
    assert 'base64' in (study.out / 'sub-01/figures/sub-01_desc-head_T1w.svg').read_text()
