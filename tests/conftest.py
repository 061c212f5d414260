import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

from hipseg_bids.demo import simulate_brain, write_demo
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.segmenters.launch.config import read_config
from tests import tools
from tests.helpers import run_app, save
from tests.studies import Study

os.environ['NIPYPE_NO_ET'] = os.environ['NO_ET'] = '1'
# Tests already run side by side, so an app takes one processor unless it is given --nprocs.
os.environ['NCPUS'] = '1'
# These files hold a few long tests, which would otherwise leave a worker idle at the end.
LONG_FILES = (
    'test_adapters.py',
    'test_training.py',
    'test_tutorial.py',
    'test_version_1.py',
    'test_tissue.py',
    'test_tissue_stats.py',
    'test_tissue_model.py',
    'test_user_reports.py',
)
settings.register_profile(
    'seeded', derandomize=True, deadline=None, database=None, max_examples=40
)
settings.load_profile('seeded')


@pytest.fixture(scope='session', autouse=True)
def no_container_engines(tmp_path_factory):
    """Keep this machine's own engines from every test, and from the apps that tests start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('PATH', tools.without_engines(os.environ['PATH'], tmp_path_factory.mktemp))
        yield


@pytest.fixture(scope='session', autouse=True)
def kept_anatomy(tmp_path_factory):
    """Name the folder in which the stand-ins' masks and the networks' outputs are shared."""
    os.environ['KEPT_ANATOMY'] = str(tmp_path_factory.mktemp('anatomy'))


@pytest.fixture(scope='session')
def data_dir():
    default = Path(__file__).parents[2] / 'shared' / 'data'
    folder = Path(os.environ.get('HIPSEG_TEST_DATA', default))
    if not folder.is_dir():
        pytest.skip(f'there are no real scans in {folder}; set HIPSEG_TEST_DATA')
    return folder


@pytest.fixture(scope='session')
def brain():
    return simulate_brain(0)


@pytest.fixture(scope='session')
def scan(brain, tmp_path_factory):
    return load_scan(save(tmp_path_factory.mktemp('scan') / 'brain.nii', brain))


@pytest.fixture(scope='session')
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp('demo') / 'données brutes'
    write_demo(folder)
    return folder


@pytest.fixture(scope='session')
def demo_out(demo):
    """The default run of both levels on the demo; tests must not change it."""
    output_dir = demo.parent / 'my <results> & more'
    for level in 'participant', 'group':
        run_app(demo, output_dir, level, '--nprocs', 2)
    return output_dir


@pytest.fixture
def one_scan(brain, tmp_path):
    save(tmp_path / 'bids/sub-01/anat/sub-01_T1w.nii', brain)
    return tmp_path / 'bids'


@pytest.fixture(scope='session')
def stand_ins(tmp_path_factory):
    """The configuration file and the environment in which every published tool is played."""
    return tools.install(tmp_path_factory.mktemp('tools'))


@pytest.fixture
def configs(stand_ins, monkeypatch):
    for name, value in stand_ins[1].items():
        monkeypatch.setenv(name, value)
    return read_config(stand_ins[0])


@pytest.fixture(scope='session')
def _processed(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp('study'), people=3)
    study.run()
    return study.root


@pytest.fixture
def study(_processed, tmp_path):
    """Three people after a run of hipnet, moved to another place and without the cache."""
    shutil.copytree(_processed, tmp_path / 'study', ignore=shutil.ignore_patterns('.work'))
    return Study(tmp_path / 'study')


@pytest.fixture(scope='module')
def browser():
    if not (chromium := shutil.which('chromium')):
        pytest.skip('Chromium is not installed')
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONG_FILES)
    for item in items:
        if 'data_dir' in getattr(item, 'fixturenames', ()):
            item.add_marker('real_scans')


def pytest_terminal_summary(terminalreporter):
    """Say which tests on real scans ran, since a green run without them shows much less."""
    ran, skipped = (
        Counter(
            report.nodeid.partition('::')[0]
            for outcome in outcomes
            for report in terminalreporter.stats.get(outcome, [])
            if 'real_scans' in report.keywords
        )
        for outcomes in (('passed', 'failed'), ('skipped',))
    )
    if ran or skipped:
        terminalreporter.section('tests on real scans')
    for verb, counts in ('Ran', ran), ('SKIPPED', skipped):
        for name, count in sorted(counts.items()):
            terminalreporter.line(f'{verb}: {count} in {name}')
    if skipped and not ran:
        terminalreporter.line('NO TEST RAN ON A REAL SCAN. Set HIPSEG_TEST_DATA.', red=True)
