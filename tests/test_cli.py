import subprocess
import sys

import pytest

from hipseg_bids import __version__
from hipseg_bids.cli import allocation
from hipseg_bids.cli.parser import build_parser
from hipseg_bids.cli.resolving import resolve_settings
from tests.helpers import change_times, run_app


@pytest.mark.parametrize(
    ('flag', 'answer'), [('--help', '--segmenters'), ('--version', __version__)]
)
def test_help_and_version_import_nothing_heavy(flag, answer):
    command = [sys.executable, '-X', 'importtime', '-m', 'hipseg_bids', flag]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert answer in done.stdout
    assert 'argparse' in done.stderr
    assert 'numpy' not in done.stderr


def test_labels_are_taken_as_people_type_them(tmp_path):
    flags = ['--participant_label', 'sub-01', 's060\r', '01,02', '--participant-label', 'sub-sub']
    arguments = build_parser().parse_args(
        [str(tmp_path), '/out', 'participant', *flags, '--n_cpus=3']
    )
    settings = resolve_settings(arguments)
    assert (settings.participant_labels, settings.nprocs) == (('01', 's060', '02', 'sub'), 3)


@pytest.mark.parametrize(
    ('flags', 'code', 'message'),
    [
        (['--segmenters', 'nobody'], 64, 'no segmenter is called'),
        (['--contrast', 'T2w', '--tissue'], 64, 'starts from the T1w'),
        (['--contrast', 'T2w'], 66, 'no T2w scan'),
        (['--segmenters', 'hipnet', '--consensus-methods', 'atlas'], 64, 'does not run'),
        (['--participant-label', '99'], 66, 'sub-99'),
        (['--participant-label', ''], 64, 'empty name'),
        (['--reference-labels', '1', '2'], 64, 'needs --reference'),
        (['--template', 'NeverFetched'], 66, 'templateflow import api'),
        (['--use-plugin', 'absent.yml'], 64, 'plugin: SLURM'),
        (['--nprocs', '0'], 2, 'not above 0'),
        (['--consensus-threshold', '1'], 2, 'below 1'),
    ],
)
def test_a_bad_command_stops_before_any_work(one_scan, tmp_path, flags, code, message):
    assert message in run_app(one_scan, tmp_path / 'out', 'participant', *flags, code=code).stderr
    assert not (tmp_path / 'out').exists()


@pytest.mark.parametrize('place', ['.', 'sub-01', 'results', 'derivatives'])
def test_the_input_is_never_the_place_to_write(one_scan, tmp_path, place):
    before = change_times(one_scan)
    run_app(one_scan, one_scan / place, 'participant', code=64)
    run_app(one_scan, tmp_path / 'out', 'participant', '-w', one_scan / place, code=64)
    assert change_times(one_scan) == before


def test_a_method_is_not_given_a_contrast_that_it_does_not_take(one_scan, tmp_path):
    (one_scan / 'sub-01/anat/sub-01_T2w.nii').touch()
    flags = ['--contrast', 'T2w', '--segmenters', 'hipnet']
    done = run_app(one_scan, tmp_path / 'out', 'participant', *flags, code=64)
    assert 'does not take T2w' in done.stderr


def test_another_tools_folder_is_not_overwritten(one_scan):
    theirs = one_scan / 'derivatives/theirs/dataset_description.json'
    theirs.parent.mkdir(parents=True)
    theirs.write_text('{"GeneratedBy": [{"Name": "theirs"}]}')
    assert 'another data set' in run_app(one_scan, theirs.parent, 'participant', code=64).stderr


@pytest.mark.parametrize(
    ('membership', 'files'),
    [
        (
            '0::/job/step',
            {
                'job/cpu.max': '150000 100000',
                'job/step/cpu.max': 'max 100000',
                'job/memory.max': 2**29,
            },
        ),
        (
            '3:cpu,cpuacct:/job\n2:memory:/job',
            {
                'cpu/job/cpu.cfs_quota_us': 50_000,
                'cpu/job/cpu.cfs_period_us': 100_000,
                'memory/job/memory.limit_in_bytes': 2**29,
            },
        ),
    ],
)
def test_defaults_follow_the_control_group(tmp_path, monkeypatch, membership, files):
    for name, content in (files | {'membership': membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'{content}\n')
    monkeypatch.delenv('NCPUS')
    monkeypatch.setattr(allocation, 'CGROUP_ROOT', tmp_path)
    monkeypatch.setattr(allocation, 'MEMBERSHIP', tmp_path / 'membership')
    assert (allocation.allotted_cpus(), allocation.allotted_memory_gb()) == (1, 0.5)


def test_defaults_follow_slurm(monkeypatch):
    monkeypatch.delenv('NCPUS')
    monkeypatch.setenv('SLURM_CPUS_PER_TASK', '1')
    monkeypatch.setenv('SLURM_MEM_PER_CPU', '768')
    assert (allocation.allotted_cpus(), allocation.allotted_memory_gb()) == (1, 0.75)
