"""What every adapter must do, whatever the tilt and axis order of the scan.

The stand-ins are played in this process, which saves starting Python for each.
"""

import os
import runpy
import shutil
import sys
from contextlib import chdir, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.labels import LABELS
from hipseg_bids.segmenters import external, get_segmenter, module_names
from hipseg_bids.segmenters.launch import launcher
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.process import run_logged
from tests import tools
from tests.helpers import dice, save

# Each head is off centre, so that a flipped axis cannot pass for the right one.
POSES = {
    'LAS': np.diag([-1.0, 1, 1]),
    'PIR': np.array([[0, 0, 1.0], [-1, 0, 0], [0, -1, 0]]),
    'tilted by 2 degrees': euler2mat(0, 0, np.radians(2)),
}


@pytest.fixture(scope='module')
def posed(brain, tmp_path_factory):
    """Give a scan in the named pose, its labels, and a folder for the runs on it."""

    @cache
    def scan_in(pose):
        shape = np.round(np.abs(POSES[pose]).T @ (140, 176, 140) / 1.25).astype(int)
        grid = Grid.centred(shape.tolist(), 1.25).moved(from_matvec(POSES[pose], (5, -4, 6)))
        folder = tmp_path_factory.mktemp('pose')
        scan = load_scan(save(folder / 'T1w.nii', Volume(brain.sample(grid), grid.affine)))
        return scan, get_segmenter('hipnet').segment(scan).labels.whole(grid.shape), folder

    return scan_in


@pytest.fixture(autouse=True)
def in_process(configs, monkeypatch):
    def play(command, folder, env, log, seconds):
        if command[0] == sys.executable and command[1].startswith('-'):
            return run_logged(command, folder, env, log, seconds)
        words = command[command[0] == sys.executable :]
        with (
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.object(sys, 'argv', list(words)),
            chdir(folder),
            log.open('a') as stream,
            redirect_stdout(stream),
            suppress(SystemExit),
        ):
            print('$', *command)
            runpy.run_path(shutil.which(words[0], os.F_OK), run_name='__main__')
        return 0

    monkeypatch.syspath_prepend(os.environ['PYTHONPATH'])
    monkeypatch.setattr(launcher, 'run_logged', play)


TOOLS = {}  # each is kept, since finding it starts Python


def run(name, configs, scan, folder):
    tool = TOOLS.setdefault(name, get_segmenter(name, configs))
    if not (folder / name).exists():
        earlier = tool.requires and {'scan': run(tool.requires, configs, scan, folder)[1] / 'scan'}
        tool.run(scan, ['scan'], 1, folder / name, folder / 'log', earlier)
    return tool, folder / name


def assert_in_place(tool, segmentation, truth):
    labels = segmentation.labels.whole(truth.shape)
    values = [value for region, value in LABELS.items() if region[1] in tool.structures]
    assert set(np.unique(labels)) == {0, *values}
    assert min(dice(labels == value, truth == value) for value in values) > 0.88


@pytest.mark.parametrize('pose', POSES)
@pytest.mark.parametrize('name', module_names(external))
def test_the_mask_comes_back_where_the_tool_put_it(configs, posed, name, pose):
    scan, truth, folder = posed(pose)
    tool, outputs = run(name, configs, scan, folder)
    assert_in_place(tool, tool.read_run(outputs, 'scan', scan), truth)


@pytest.mark.parametrize('version', ['2.2', '2.5'])
def test_fastsurfer_gets_the_flags_of_its_release_and_its_python(posed, monkeypatch, version):
    monkeypatch.setenv('PLAYED_VERSION', version)
    monkeypatch.setenv('EXPECTED_PYTHON', sys.executable)
    scan, truth, _ = posed('LAS')
    tool = get_segmenter('fastsurfer', {'fastsurfer': ToolConfig(python=sys.executable)})
    assert_in_place(tool, tool.segment(scan), truth)


def test_hsf_gets_its_margins_for_thick_coronal_slices(configs, brain, tmp_path):
    grid = Grid.centred((150, 90, 150), 1.0).moved(np.diag([1, 2, 1, 1]))
    scan = load_scan(save(tmp_path / 'a_T2w.nii', Volume(brain.sample(grid), grid.affine)))
    run('hsf', configs, scan, tmp_path)
    assert 'roiloc=default_corot2 roiloc.contrast=t2' in (tmp_path / 'log').read_text()


def test_hippunfold_may_have_run_one_side_alone(configs, posed, tmp_path):
    scan, _, folder = posed('LAS')
    tool, outputs = run('hippunfold', configs, scan, folder)
    shutil.copy(next(outputs.rglob('*hemi-R*')), tmp_path)
    assert set(np.unique(tool.read_run(tmp_path, 'scan', scan).labels.data)) == {0, 53}


def test_an_unknown_layout_is_listed(posed, tmp_path, monkeypatch):
    monkeypatch.setenv('PLAYED_VERSION', '1.5.3')
    tools.touch(tmp_path, tools.HIPPUNFOLD_CACHES['1.5'])
    config = ToolConfig(cache=tmp_path, flags=('--atlas', 'magdeburg'))
    with pytest.raises(DataError, match=r'It left .*hemi-L_space-cropT1w.*atlas-magdeburg_dseg'):
        get_segmenter('hippunfold', {'hippunfold': config}).segment(posed('LAS')[0])


@pytest.mark.parametrize('pose', ['PIR', 'tilted by 2 degrees'])
@pytest.mark.parametrize('name', ['hippmapper', 'e2dhipseg'])
def test_a_users_own_run_that_lost_the_orientation_is_read(posed, tmp_path, name, pose):
    """HippMapp3r without -ign_ort drops the rotation, and e2dhipseg without -reg the affine."""
    scan, truth, _ = posed(pose)
    upright = from_matvec(np.diag(scan.grid.spacing), scan.grid.affine[:3, 3])
    mask = Volume(np.isin(truth, (17, 53)).astype('f4'), upright if name == 'hippmapper' else None)
    tool = get_segmenter(name)
    assert_in_place(tool, tool.read(save(tmp_path / 'mask.nii.gz', mask), scan), truth)


def test_subfields_do_not_start_from_a_longitudinal_folder(configs, posed, tmp_path):
    earlier = {'scan': Path(tmp_path, 'sub-01_ses-1.long.sub-01')}
    with pytest.raises(DataError, match='needs a cross-sectional result'):
        get_segmenter('fssubfields', configs).run(
            posed('LAS')[0], ['scan'], 1, tmp_path / 'kept', tmp_path / 'log', earlier
        )
