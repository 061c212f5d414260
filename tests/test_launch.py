import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from hipseg_bids.errors import DataError, MissingInputError, UsageError
from hipseg_bids.segmenters import check_configs, external, get_segmenter, module_names
from hipseg_bids.segmenters.launch.config import ToolConfig, read_config
from tests import tools
from tests.helpers import run_app

HANGS = """import os, subprocess, sys, time
sleeper = [sys.executable, '-c', 'import time; time.sleep(60)']
child = subprocess.Popen(sleeper, start_new_session=True)
print('working', flush=True)
open(sys.argv[1] + '.new', 'w').write(f'{os.getpid()} {child.pid} {os.getcwd()}')
os.rename(sys.argv[1] + '.new', sys.argv[1])
time.sleep(60)
"""


def own_tool(code, *arguments, **options):
    command = (sys.executable, '-c', code, *map(str, arguments))
    config = ToolConfig(command=command, output='mask.nii', labels={'hippocampus': 1}, **options)
    return get_segmenter('own', {'own': config})


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail('it never happened')


def assert_all_gone(note):
    *pids, folder = note.read_text().split()

    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(
        lambda: not any(is_running(int(pid)) for pid in pids) and not os.access(folder, os.F_OK)
    )


def test_a_hang_ends_with_its_children_and_keeps_its_log(scan, tmp_path):
    tool = own_tool(HANGS, tmp_path / 'pids', time_limit_hours=2 / 3600)
    with pytest.raises(DataError, match='passed its time limit'):
        tool.run(scan, ['scan'], 1, tmp_path / 'kept', tmp_path / 'log')
    assert (tmp_path / 'log').read_text().endswith('working\n')
    assert_all_gone(tmp_path / 'pids')


@pytest.mark.parametrize('stop', [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_app_stops_the_tool(one_scan, tmp_path, stop):
    command = json.dumps([sys.executable, '-c', HANGS, str(tmp_path / 'pids')])
    config = f'[own]\ncommand = {command}\noutput = "a.nii"\nlabels = {{hippocampus = 1}}'
    (tmp_path / 'tools.toml').write_text(config)
    flags = ['--segmenters', 'own', '--segmenter-config', tmp_path / 'tools.toml']
    app = [sys.executable, '-m', 'hipseg_bids', one_scan, tmp_path / 'out', 'participant', *flags]
    # A shell ignores SIGINT in its background jobs, and children inherit that.
    with subprocess.Popen(
        app, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until((tmp_path / 'pids').exists)
        process.send_signal(stop)
        assert process.wait(30) != 0
    assert_all_gone(tmp_path / 'pids')


def test_a_kill_is_named(scan):
    with pytest.raises(DataError, match='killed by SIGKILL'):
        own_tool('import os; os.kill(os.getpid(), 9)').segment(scan)


@pytest.fixture
def engine_calls(configs, tmp_path, monkeypatch):
    """Leave only stand-in engines on the PATH, with the tools 'inside their images'."""
    for engine in 'docker', 'apptainer':
        tools.write_program(tmp_path / 'bin' / engine, engine, 'engines')
    monkeypatch.setenv('IMAGE_BIN', os.environ['PATH'])
    monkeypatch.setenv('PATH', str(tmp_path / 'bin'))
    monkeypatch.setenv('ENGINE_CALLS', str(tmp_path / 'calls'))
    return lambda: [json.loads(line) for line in (tmp_path / 'calls').read_text().splitlines()]


@pytest.mark.parametrize('name', ['freesurfer', 'assemblynet'])
def test_docker_is_found_pinned_and_confined(scan, configs, engine_calls, name):
    tool = get_segmenter(name, configs)
    assert set(tool.result(tool.segment(scan)).status.values()) == {'ok'}
    *_, run, removal = engine_calls()
    words = ' '.join(run)
    assert f'--pull never --network none --name {removal[-1]} --user {os.getuid()}:' in words
    assert ':/inputs:ro' in words
    assert str(scan.path.parent) not in words
    assert ('--entrypoint recon-all freesurfer/freesurfer:7.4.1' in words) == (
        name == 'freesurfer'
    )


def is_ok(tool, scan):
    tool.check()
    return set(tool.result(tool.segment(scan)).status.values()) == {'ok'}


@pytest.mark.parametrize(('name', 'verb'), [('fastsurfer', 'run'), ('hippmapper', 'exec')])
def test_apptainer_runs_a_local_image(scan, engine_calls, tmp_path, monkeypatch, name, verb):
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '2')
    (image := tmp_path / f'{name}.sif').touch()
    flags = ('--threads', '3') if name == 'fastsurfer' else ('-n', '3')
    config = ToolConfig(image=str(image), gpu=True, flags=flags, env={'A': 'b=1,c=2'})
    tool = get_segmenter(name, {name: config})
    assert is_ok(tool, scan)
    call = engine_calls()[-1]
    assert (call[:2], call[-2:]) == ([verb, '--containall'], list(flags))
    assert {'--nv', 'CUDA_VISIBLE_DEVICES=2', '"A=b=1,c=2"'} <= set(call)


@pytest.mark.parametrize(('version', 'cache'), [('1.3.0', None), ('2.0.0', '2.0')])
def test_hippunfolds_images(scan, engine_calls, tmp_path, monkeypatch, version, cache):
    monkeypatch.setenv('PLAYED_VERSION', version)
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    tools.touch(tmp_path / 'hippunfold', tools.HIPPUNFOLD_CACHES.get(cache, []))
    config = ToolConfig(image=f'khanlab/hippunfold:v{version}')
    assert is_ok(get_segmenter('hippunfold', {'hippunfold': config}), scan)


@pytest.mark.parametrize('cache', tools.HIPPUNFOLD_CACHES)
def test_hippunfolds_cache_must_suit_its_version(engine_calls, tmp_path, cache):
    tools.touch(tmp_path, [*tools.HIPPUNFOLD_CACHES[cache], 'Task102_hcp1200_T2w.tar'])
    for version in tools.HIPPUNFOLD_CACHES:
        config = ToolConfig(image=f'khanlab/hippunfold:v{version}.3', cache=tmp_path)
        lacking = get_segmenter('hippunfold', {'hippunfold': config}).lacks()
        assert lacking is None if version == cache else 'Task101_hcp1200_T1w' in lacking


def test_rootless_docker_runs_a_tool_as_root(scan, engine_calls, monkeypatch):
    monkeypatch.setenv('ROOTLESS', '1')
    monkeypatch.setattr(os, 'getuid', lambda: 1000)
    tool = get_segmenter('hippmapper', {'hippmapper': ToolConfig(image='mgoubran/hippmapper')})
    assert is_ok(tool, scan)


def test_assemblynet_gets_the_gpu_only_as_the_images_own_user(scan, engine_calls):
    assert is_ok(get_segmenter('assemblynet', {'assemblynet': ToolConfig(gpu=True)}), scan)
    run = engine_calls()[-2]
    assert ('--gpus' in run, '--user' in run) == (True, False)


def test_another_image_under_the_same_name_is_noticed(engine_calls, monkeypatch):
    before = get_segmenter('assemblynet').fingerprint
    assert get_segmenter('assemblynet').fingerprint == before
    monkeypatch.setenv('IMAGE_ID', 'sha256:2')
    assert get_segmenter('assemblynet').fingerprint != before


def test_nothing_is_pulled_or_downloaded(configs, engine_calls, tmp_path):
    with pytest.raises(MissingInputError, match='docker pull unpulled:1'):
        get_segmenter('fastsurfer', {'fastsurfer': ToolConfig(image='unpulled:1')}).check()
    for name in 'hsf', 'hippunfold':
        with pytest.raises(MissingInputError, match='where there is a network'):
            get_segmenter(name, {name: replace(configs[name], cache=tmp_path)}).check()
    assert {call[0] for call in engine_calls()} == {'image', 'info'}


def test_the_machines_own_engines_are_out_of_reach(tmp_path, tmp_path_factory):
    for name in 'docker', 'other':
        tools.write_program(tmp_path / name, 'docker', 'engines')
    search = tools.without_engines(str(tmp_path), tmp_path_factory.mktemp)
    assert [bool(shutil.which(name, path=search)) for name in ('docker', 'other')] == [False, True]
    assert not any(map(shutil.which, tools.ENGINES))


def test_the_list_says_what_can_run_and_what_to_install(stand_ins, tmp_path):
    bare = run_app('--list-segmenters', env={'PATH': str(tmp_path), 'HOME': str(tmp_path)}).stdout
    full = run_app(
        '--list-segmenters', '--segmenter-config', stand_ins[0], env=stand_ins[1]
    ).stdout
    for name in module_names(external):
        assert f'{name:<16} missing' in bare
        assert f'{name:<16} ready' in full
    assert 'bthyreau/hippodeep_pytorch' in bare
    assert 'freesurfer/freesurfer:7.4.1' in bare


def test_a_tool_that_cannot_run_stops_the_job_first(one_scan, tmp_path):
    flags = ['--segmenters', 'hipnet', 'first', 'fssubfields']
    done = run_app(
        one_scan, tmp_path / 'out', 'participant', *flags, env={'PATH': str(tmp_path)}, code=66
    )
    assert done.stderr.count('cannot run here') == 3
    assert not (tmp_path / 'out').exists()


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('[first]\npth = "a"', "unknown key 'pth'"),
        ('[first]\nflags = "-b"', 'flags must be a list'),
        ('[first]\nthreads = true', 'threads must be a whole number'),
        ('[first]\ntime_limit_hours = 0', 'above 0'),
        ('[first]\nrunner = "podman"', 'runner must be one of'),
        ('[frist]\npath = "a"', r'\[frist\] must either'),
        ('path = "a"', 'not a table'),
        ('[first', 'as TOML'),
    ],
)
def test_a_bad_configuration_is_named(tmp_path, text, cause):
    (tmp_path / 'a.toml').write_text(text)
    with pytest.raises(UsageError, match=cause):
        check_configs(read_config(tmp_path / 'a.toml'))
