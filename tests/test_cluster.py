"""A real Slurm gives what a local run gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests import slurm
from tests.helpers import run_app, table

SUBMIT = Path(__file__).parents[1] / 'scripts/submit-slurm'


@pytest.fixture(scope='module')
def env():
    if os.geteuid() or not all(map(shutil.which, ('munged', 'slurmctld', 'slurmd'))):
        pytest.skip('it needs root, slurm-wlm and munge')
    with TemporaryDirectory() as home, slurm.cluster(Path(home)) as environment:
        yield environment


def test_a_job_array_and_its_group_job(env, demo, demo_out, tmp_path):
    out = tmp_path / "it's 100% $HOME"
    options = {'HIPSEG': f'{sys.executable} -m hipseg_bids', 'MAX_TASKS': '2'}
    command = [SUBMIT, demo, out, '--no-reports', '--', '--no-reports']
    done = subprocess.run(command, env=env | options, capture_output=True, text=True)
    assert len(done.stdout.split()) == 2, done.stderr
    slurm.wait_for(['squeue', '--noheader'], '', env)
    for name in 'volumes', 'quality':
        assert table(out, name).equals(table(demo_out, name))
    assert len(list(out.glob('.work/slurm/*.log'))) == 3
    assert not list(out.glob('*.html'))


def test_the_jobs_bind_the_data_for_apptainer(tmp_path):
    """Here sbatch runs each job at once, and apptainer only says what it was given."""
    programs = {
        'sbatch': 'SLURM_ARRAY_TASK_ID=0 bash >&2; echo 1',
        'apptainer': 'echo "$APPTAINER_BIND" "$@"',
    }
    for name, body in programs.items():
        (tmp_path / name).write_text(f'#!/bin/sh\n{body}\n')
        (tmp_path / name).chmod(0o755)
    bids, out = tmp_path / 'my bids', tmp_path / 'out'
    (bids / 'sub-01').mkdir(parents=True)
    options = {'HIPSEG': 'apptainer run a.sif', 'APPTAINER_BIND': '/subjects'}
    env = os.environ | options | {'PATH': f'{tmp_path}:{os.environ["PATH"]}'}
    done = subprocess.run([SUBMIT, bids, out], env=env, capture_output=True, text=True, check=True)
    start = f'/subjects,{bids}:{bids}:ro,{out} run a.sif {bids} {out}'
    assert done.stderr == f'{start} participant --participant-label sub-01\n{start} group\n'


def test_nipypes_slurm_plugin(env, demo, demo_out, tmp_path):
    (tmp_path / 'plugin.yml').write_text('plugin: SLURM\nplugin_args: {sbatch_args: --mem=2G}')
    flags = ['--participant-label', 'sim01', '--segmenters', 'hipnet', '--no-reports']
    out = tmp_path / 'out'
    run_app(demo, out, 'participant', *flags, '--use-plugin', tmp_path / 'plugin.yml', env=env)
    mask = 'sub-sim01/anat/sub-sim01_acq-simulated_seg-hipnet_dseg.nii.gz'
    assert (out / mask).read_bytes() == (demo_out / mask).read_bytes()
    assert len(list(out.glob('.work/**/batch/*.sh'))) == 3  # locate, segment and write
