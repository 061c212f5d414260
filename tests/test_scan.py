"""The command hipseg-scan, and its page."""

import gzip
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import hipseg_bids
from hipseg_bids.cli import scan as command
from hipseg_bids.extras.centiles import scan_centiles, sizes_of
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.inputs.demographics import Demographics
from hipseg_bids.measures.quality import Evidence, judge
from hipseg_bids.one_scan.page import write_page
from hipseg_bids.one_scan.summary import Summary
from hipseg_bids.outputs.record_files import read_record, record_paths
from hipseg_bids.reports.centile_section import centile_text
from hipseg_bids.segmenters.launch.jobs import private_folder
from tests import dicoms
from tests.forking import run_forked
from tests.helpers import change_times, save, voxels

ROOT = Path(__file__).parents[1]
MASK = 'sub-scan/anat/sub-scan_seg-hipnet_dseg.nii.gz'


def run_scan(source, output_dir, *flags, code=0, env=None):
    words = [str(each) for each in (source, '--out', output_dir, '--nprocs', 1, *flags)]
    done = run_forked(words, dict(os.environ) | (env or {}), command.main)
    assert done.returncode == code, done.stderr
    assert 'Traceback' not in done.stderr
    return done


def run_example(name, source, output_dir, env=None):
    """Run the manual's line for the file ``name``, with ``source`` in its place."""
    manual = (ROOT / 'docs/one-scan.md').read_text()
    flags = re.search(rf'hipseg-scan {name} --out \w+(.*)', manual)[1]
    return run_scan(source, output_dir, *shlex.split(flags, comments=True), env=env)


def contents(folder):
    """Give each file's name and its content, unpacked, as text in lower case."""
    for path in filter(Path.is_file, folder.rglob('*')):
        content = path.read_bytes()
        content = gzip.decompress(content)[:1000] if path.suffix == '.gz' else content
        yield f'{path.relative_to(folder)}\n{content.decode(errors="replace")}'.lower()


def words_of(output_dir):
    page = re.sub(r'(?s)<(style|svg).*?</\1>', '', (output_dir / 'report.html').read_text())
    return ' '.join(re.sub(r'<[^>]*>', ' ', page).split())


def printed(browser, output_dir):
    """Open the page as it is printed, which must take one sheet."""
    page = browser.new_page(viewport={'width': 703, 'height': 1031})  # A4 within its margins
    page.goto((output_dir / 'report.html').as_uri())
    page.emulate_media(media='print')
    assert len(re.findall(rb'/Type\s*/Page\b', page.pdf(format='A4'))) == 1
    return page


@pytest.fixture(scope='module')
def first(brain, tmp_path_factory):
    """The manual's first example, on a zip in which everything is named after the patient."""
    root = tmp_path_factory.mktemp('first')
    planes = dicoms.slices(brain, SeriesDescription='T1 Quillfeather')
    dicoms.write(root / 'disc/Quillfeather_19510423/MRN7734120', planes)
    shutil.make_archive(root / 'Zenobia', 'zip', root / 'disc')
    (root / 'tmp').mkdir()
    env = {'TMPDIR': str(root / 'tmp')}
    return root, run_example('study.zip', root / 'Zenobia.zip', root / 'Quillfeather', env)


@pytest.fixture
def earlier(first, tmp_path):
    return Path(shutil.copytree(first[0] / 'Quillfeather', tmp_path / 'out'))


def test_dicom_gives_the_volumes_of_the_image_that_it_holds(first, brain):
    root, done = first
    tables = hipseg_bids.load(root / 'Quillfeather')
    wide = tables['wide'].iloc[0]
    assert (wide['age'], wide['sex'], wide['flag_L']) == (68, 'F', 'pass')
    direct = hipseg_bids.segment(nb.Nifti1Image(brain.data, brain.affine)).volumes
    assert np.allclose(tables['volumes']['volume_mm3'], direct['volume_mm3'], rtol=0.01)
    for shown in done.stdout, words_of(root / 'Quillfeather'):
        for measure in 'L', 'R', 'total':
            assert f'{wide[f"hippocampus_{measure}_mm3"]:,.0f}' in shown
        assert 'not for diagnosis' in shown


def test_nothing_names_the_patient_and_no_image_is_left(first):
    root, done = first
    texts = [*contents(root / 'Quillfeather'), done.stderr.lower()]
    assert len(texts) > 30
    assert not dicoms.leaked(texts)
    images = [path.name for path in (root / 'Quillfeather').rglob('*.nii*')]
    assert {name.rpartition('_')[2] for name in images} == {'dseg.nii.gz', 'probseg.nii.gz'}
    assert not (root / 'Quillfeather/.work').exists()
    assert not list((root / 'tmp').iterdir())


def test_the_page_shows_the_tables_centiles_and_prints_on_one_sheet(first, browser):
    root, done = first
    centiles = hipseg_bids.load(root / 'Quillfeather')['centiles']['centile']
    wanted = list(map(centile_text, centiles))
    lines = (line for line in done.stdout.splitlines() if line.startswith('  centile'))
    assert re.sub(r'centile|\(.*?\)', '', ' '.join(lines)).split() == wanted
    page = printed(browser, root / 'Quillfeather')
    cells = page.locator('tbody tr + tr td').all_inner_texts()
    assert [cell.split()[0] for cell in cells] == wanted
    assert page.locator('.outlines path.hippocampus:visible').count() == 6


def summary_of(record, age=68):
    centiles = scan_centiles('', sizes_of(record), Demographics(age, 'F'))
    return Summary(record, centiles, age, 'F', 'DICOM series 5')


@pytest.mark.parametrize('flags', [('check', 'check'), ('fail', 'check'), ('fail', 'fail')])
def test_long_flags_fit_the_sheet_and_a_failed_side_has_no_figures(earlier, browser, flags):
    record = read_record(earlier, next(record_paths(earlier)))
    poor = {'residual_mm': 5, 'offset_mm': 9, 'slice_mm': 3, 'asymmetry': 1, 'coverage': 0.5}
    poor |= {'noisy_air': True, 'enhanced': True, 'agreement': {'synth': 0.1}}
    reason = judge(Evidence('hipnet', 'hipnet', 0.5, 900, **poor)).reason
    for side, flag in zip(record.quality, flags, strict=True):
        side.flag, side.reason = flag, f'{reason}; <b>the end</b>'
    record.notes += ['A note that is as long as one on the header of a scan may be.'] * 6
    write_page(earlier, summary_of(record))
    page = printed(browser, earlier)
    assert page.inner_text('.verdict').count('<b>the end</b>') == 2
    assert page.locator('.outlines svg').bounding_box()['height'] > 150
    shown = page.locator('tbody tr:first-child td').all_inner_texts()[:3]
    failed = [flag == 'fail' for flag in flags]
    assert [cell == 'n/a' for cell in shown] == [*failed, any(failed)]


def test_the_verdict_names_the_small_side_and_claims_nothing_without_an_age(earlier):
    record = read_record(earlier, next(record_paths(earlier)))
    for row in record.volumes:
        row.reported_mm3 = row.reported_mm3 and row.reported_mm3 * (0.4 if row.hemi == 'R' else 1)
    verdict = summary_of(record).verdict
    assert 'The right hippocampus is unusually small for' in verdict
    assert 'the right is small beside the left' in verdict
    text = summary_of(record, age=None).as_text()
    assert 'no centiles, because no age was given' in text
    assert 'usual' not in text
    assert 'adults only' in summary_of(record, age=3).verdict


def test_another_age_renews_the_page_and_loses_nothing_of_the_users(first, earlier):
    (earlier / 'notes.txt').write_text('mine')
    with (earlier / 'report.html').open('a') as page:
        page.write('my remark')
    mask = voxels(earlier / MASK)
    mask[np.nonzero(mask == 17)[0].min() + np.arange(8)] = 0
    edited = earlier / MASK.replace('hipnet', 'edited')
    save(edited, Volume(mask, nb.load(earlier / MASK).affine))
    run_scan(first[0] / 'disc', earlier, '--age', 45, '--sex', 'm')
    wide = hipseg_bids.load(earlier)['wide'].iloc[0]
    assert (wide['age'], wide['sex']) == (45, 'M')
    assert wide['hippocampus_L_mm3'] == pytest.approx((mask == 17).sum())
    shown = words_of(earlier)
    assert 'Male, 45 years' in shown
    assert f'{(mask == 17).sum():,}' in shown
    assert (earlier / 'notes.txt').read_text() == 'mine'
    assert (earlier / 'kept/1/report.html').read_text().endswith('my remark')


def test_a_folder_that_holds_anything_else_is_refused_and_left_alone(
    first, earlier, demo, demo_out, tmp_path
):
    other = next(demo.glob('sub-sim02/anat/*.nii.gz'))
    (tmp_path / 'mine').mkdir()
    (tmp_path / 'mine/report.html').write_text('mine')
    for folder, cause in (
        (earlier, 'another scan'),
        (demo_out, 'a data set'),
        (tmp_path / 'mine', 'did not write'),
    ):
        before = change_times(folder)
        assert cause in run_scan(other, folder, code=64).stderr
        assert change_times(folder) == before
    assert 'inside' in run_scan(first[0] / 'disc', first[0] / 'disc/out', code=64).stderr


def test_a_scan_that_cannot_be_used_leaves_no_folder(tmp_path):
    blank = save(tmp_path / 'blank.nii', Volume(np.zeros((20, 20, 20), np.int16), np.eye(4)))
    (tmp_path / 'letter.pdf').write_text('Dear colleague')
    for source, code, cause in (
        (blank, 65, 'blank'),
        (tmp_path / 'letter.pdf', 65, 'not NIfTI, MGZ, DICOM or a zip'),
        (tmp_path / 'absent.nii', 66, 'does not exist'),
    ):
        assert cause in run_scan(source, tmp_path / 'out', code=code).stderr
    assert not (tmp_path / 'out').exists()


def test_the_private_folder_outlasts_a_worker_that_is_stopped():
    with private_folder() as scratch:
        if not (worker := os.fork()):
            signal.raise_signal(signal.SIGTERM)
            os._exit(0)
        assert os.WIFSIGNALED(os.waitpid(worker, 0)[1])
        assert scratch.is_dir()


def test_an_mgz_of_another_contrast_gives_what_segment_gives(brain, tmp_path):
    inverted = (brain.data.max() - brain.data) * (brain.data > 60)
    nb.save(nb.MGHImage(inverted.astype(np.int16), brain.affine), path := tmp_path / 'T1.mgz')
    done, result = run_scan(path, tmp_path / 'out', '--age', 60), hipseg_bids.segment(path)
    assert (result.contrast, result.method) == ('T2w', 'synth')
    tables = hipseg_bids.load(tmp_path / 'out')
    for name in 'volumes', 'quality':
        rows = getattr(result, name)
        assert_frame_equal(tables[name][list(rows)], rows, check_exact=True)
    assert 'T2w' in done.stdout


def test_a_nifti_gives_what_the_data_set_gave_and_not_its_names(demo, demo_out, tmp_path):
    image = nb.load(next(demo.glob('sub-sim01/anat/*.nii.gz')))
    image.header['descrip'] = image.header['aux_file'] = b'Quillfeather'
    nb.save(image, path := tmp_path / 'Zenobia_19510423.nii.gz')
    assert 'Female, 72 years' in run_example('t1.nii.gz', path, tmp_path / 'MRN7734120').stdout
    assert not dicoms.leaked(contents(tmp_path / 'MRN7734120'))
    mask = next(demo_out.glob('sub-sim01/anat/*_seg-hipnet_dseg.nii.gz'))
    assert np.array_equal(voxels(tmp_path / 'MRN7734120' / MASK), voxels(mask))
