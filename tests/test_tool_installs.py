"""A tool is listed as ready only if it would start, and its version follows its install."""

import sys
from dataclasses import replace

import pytest

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.extras.tissue.spm12 import Spm12
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.segmenters.launch.config import ToolConfig, read_config
from tests import tools


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An install of the stand-ins that a test may change."""
    for name, value in tools.install(tmp_path)[1].items():
        monkeypatch.setenv(name, value)
    return tmp_path


def installed(home, name, **settings):
    configs = read_config(home / 'tools.toml')
    return get_segmenter(
        name, configs | {name: replace(configs.get(name, ToolConfig()), **settings)}
    )


@pytest.mark.parametrize(
    ('name', 'file', 'text', 'cause'),
    [
        ('hsf', 'modules/onnxruntime.py', 'raise ImportError("gone")', 'pip install hsf onnxrunt'),
        ('e2dhipseg', 'e2dhipseg/run.py', 'from collections import Sequence', "run .*'Sequence'"),
        ('hippodeep', 'modules/torch.py', 'import libtorch', "torch .No module named 'libtorch'"),
        ('hippmapper', 'bin/c3d', None, 'the PATH lacks c3d'),
        ('quicknat', 'quicknat/saved_models/finetuned_alldata_axial.pth.tar', None, 'axial'),
    ],
)
def test_an_incomplete_install_is_not_ready(home, name, file, text, cause):
    (home / file).write_text(text) if text else (home / file).unlink()
    with pytest.raises(MissingInputError, match=cause):
        installed(home, name).check()


def test_a_checkout_of_synthseg_needs_the_weights_that_its_flags_choose(home):
    script = 'scripts/commands/SynthSeg_predict.py'
    tools.touch(home / 'own', [script, 'SynthSeg/predict_synthseg.py', 'models/synthseg_1.0.h5'])
    tools.touch(home, ['modules/tensorflow.py'])
    assert installed(home, 'synthseg', path=home / 'own', flags=('--v1',)).check()
    for flags, weights in ((), 'synthseg_2.0.h5'), (('--robust',), 'synthseg_robust_2.0.h5'):
        with pytest.raises(MissingInputError, match=weights):
            installed(home, 'synthseg', path=home / 'own', flags=flags).check()


def test_a_checkout_of_fastsurfer_needs_its_python(home):
    tools.touch(home / 'bin', ['FastSurferCNN/run_prediction.py'])
    (home / 'bin/run_fastsurfer.sh').write_text('#!/bin/bash\npython="python3.10 -s"\n')
    with pytest.raises(MissingInputError, match=r'python3\.10 is not on the PATH; set python'):
        installed(home, 'fastsurfer').check()
    assert installed(home, 'fastsurfer', python=sys.executable).check()


def test_hsf_keeps_a_model_that_it_does_not_expect(home, scan):
    (home / 'cache/arunet_bag_0.onnx').write_text('of an older version')
    with pytest.raises(DataError, match=r'arunet_bag_0\.onnx is not the model'):
        installed(home, 'hsf').segment(scan)
    assert (home / 'cache/arunet_bag_0.onnx').exists()


@pytest.mark.parametrize(
    ('name', 'file'),
    [
        ('hsf', 'cache/arunet_bag_3.onnx'),
        ('hsf', 'modules/hsf-1.2.3.dist-info/METADATA'),
        ('synthseg', 'build-stamp.txt'),
        ('fssubfields', 'build-stamp.txt'),
        ('first', 'etc/fslversion'),
        ('fastsurfer', 'bin/checkpoints/aparc_vinn_1.pkl'),
    ],
)
def test_an_upgrade_that_keeps_the_started_file_changes_the_version(home, name, file):
    before = installed(home, name).version
    tools.touch(home, [file])
    (home / file).write_text('Name: hsf\nVersion: 1.2.3\n')
    assert installed(home, name).version != before


def test_freesurfer_8_needs_more_memory_and_starts_from_synthseg(home):
    assert (installed(home, 'freesurfer').mem_gb, installed(home, 'freesurfer').descends_from) == (
        4,
        (),
    )
    in_image = installed(home, 'freesurfer', image='freesurfer/freesurfer:8.1.0')
    (home / 'build-stamp.txt').write_text('freesurfer-linux-ubuntu22_x86_64-8.0.0-20250204\n')
    for tool in in_image, installed(home, 'freesurfer'):
        assert (tool.mem_gb, tool.descends_from) == (24, ('synthseg',))
    assert installed(home, 'fssubfieldslong').mem_gb == 24


def test_spms_script_is_given_the_runtime_first(tmp_path):
    (script := tmp_path / 'run_spm12.sh').write_text('#!/bin/sh\nMCRROOT="$1"\n')
    script.chmod(0o755)
    with pytest.raises(MissingInputError, match='needs runtime'):
        Spm12(ToolConfig(path=script))
    for path in script, tmp_path:
        spm = Spm12(ToolConfig(path=path, runtime=tmp_path / 'v97'))
        assert spm.launcher.local == (str(script),)
        assert spm.command[1:] == [str(tmp_path / 'v97'), 'batch', 'job.m']


def test_spm_must_be_compiled_for_octave(home):
    tools.write_program(home / 'bin/octave', 'first')
    tools.touch(home / 'spm', ['spm.m', 'spm_diffeo.mexa64'])
    with pytest.raises(MissingInputError, match='PLATFORM=octave'):
        Spm12(ToolConfig(path=home / 'spm'))
    tools.touch(home / 'spm', ['spm_diffeo.mex'])
    assert Spm12(ToolConfig(path=home / 'spm')).command[0] == 'octave'
