"""Jobs that run at once, are killed or run out of room lose and mix nothing."""

import resource
import signal
import subprocess
import sys
import time

import pytest

from tests.helpers import HIPNET_ALONE, run_app, run_both, table

KEYS = ['scan', 'method', 'hemi', 'structure']


def start(demo, out, *flags):
    command = [sys.executable, '-m', 'hipseg_bids', demo, out, 'participant', *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def volumes(out, methods=('hipnet',)):
    rows = table(out, 'volumes').set_index(KEYS).sort_index()
    return rows.loc[rows.index.isin(methods, 'method'), ['volume_mm3', 'status']]


def test_eight_jobs_share_an_output_and_a_work_folder(demo, demo_out, tmp_path):
    people = [['sim01'], ['sim02'], ['sim03', 'sim01'], ['sim02', 'sim03']]
    jobs = [
        start(demo, tmp_path, '--no-reports', '--segmenters', name, '--participant-label', *labels)
        for name in ('hipnet', 'synth')
        for labels in people
    ]
    for job in jobs:
        errors = job.communicate(timeout=300)[1]
        assert job.returncode == 0, errors
    run_app(demo, tmp_path, 'group', '--no-reports')
    assert volumes(tmp_path, ['hipnet', 'synth']).equals(volumes(demo_out, ['hipnet', 'synth']))


def test_a_rerun_finishes_after_kills(demo, demo_out, tmp_path):
    moments = [
        '.work/**/locate',
        '.work/**/segment_hipnet/*.pkl',
        'sub-*/anat/*',
        '*/*/*measures*',
    ]
    for moment in moments:
        with start(demo, tmp_path, *HIPNET_ALONE) as job:
            while job.poll() is None and not any(tmp_path.glob(moment)):
                time.sleep(0.005)
            job.kill()
    run_both(demo, tmp_path, *HIPNET_ALONE)
    assert volumes(tmp_path).equals(volumes(demo_out))
    assert not list(tmp_path.glob('sub-*/**/.*.partial'))


@pytest.mark.parametrize('room', [100, 200_000])
def test_a_full_disk_ends_the_run_with_its_cause(demo, demo_out, tmp_path, room):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    code = 74 if room == 100 else 1
    done = run_app(demo, tmp_path, 'participant', *HIPNET_ALONE, code=code, preexec_fn=fill)
    assert 'File too large' in done.stderr
    run_both(demo, tmp_path, *HIPNET_ALONE)
    assert volumes(tmp_path).equals(volumes(demo_out))
