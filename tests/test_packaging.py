import os
import shutil
import subprocess
import sys
from pathlib import Path

from hipseg_bids.data import DATA_DIR
from hipseg_bids.imaging.templates import template_path
from tests.helpers import table

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, '-m', 'pip', '--quiet', '--disable-pip-version-check']


def test_all_models_together_are_small():
    assert 1e6 < sum(path.stat().st_size for path in DATA_DIR.glob('*.*')) < 25e6


def test_an_install_outside_the_checkout_runs_the_same_job(demo, demo_out, tmp_path):
    """An install from git builds a wheel, and of the tracked files alone."""
    source, site = tmp_path / 'source', tmp_path / 'site'
    shutil.copytree(ROOT / 'hipseg_bids', source / 'hipseg_bids')
    for name in 'setup.cfg', 'pyproject.toml', 'README.md', 'LICENSE', '.gitignore':
        shutil.copy(ROOT / name, source)
    git = ['git', '-C', source, '-c', 'user.name=test', '-c', 'user.email=test@example.org']
    for command in 'init -q', 'add .', 'commit -qm test':
        subprocess.run([*git, *command.split()], check=True)
    requirement = f'git+{source.as_uri()}'
    subprocess.run([*PIP, 'install', '--no-deps', '--target', site, requirement], check=True)
    shutil.rmtree(source)

    options = {'cwd': tmp_path, 'env': os.environ | {'PYTHONPATH': str(site)}, 'check': True}
    where = [sys.executable, '-c', 'import hipseg_bids; print(hipseg_bids.__file__)']
    assert str(site) in subprocess.run(where, capture_output=True, text=True, **options).stdout
    for level in ['participant', '--participant-label', 'sim01'], ['group']:
        subprocess.run([site / 'bin/hipseg-bids', demo, tmp_path / 'out', *level], **options)
    expected = table(demo_out, 'volumes').query('participant_id == "sub-sim01"')
    assert table(tmp_path / 'out', 'volumes').equals(expected)


def test_the_default_template_is_the_one_that_nilearn_names():
    from nilearn.datasets import MNI152_FILE_PATH

    assert template_path().samefile(MNI152_FILE_PATH)
