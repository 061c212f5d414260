"""The descriptor, the lock file, and the app as a container runs it."""

import json
import os
import re
from configparser import ConfigParser
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from hipseg_bids import __version__
from hipseg_bids.cli.boutiques import descriptor
from tests.helpers import run_app

ROOT = Path(__file__).parents[1]


def test_the_descriptor_and_citation_are_current():
    assert json.loads((ROOT / 'boutiques.json').read_text()) == descriptor()
    assert yaml.safe_load((ROOT / 'CITATION.cff').read_text())['version'] == __version__


def test_the_descriptor_mounts_what_is_written_and_limits_numbers():
    inputs = {each['id']: each for each in descriptor()['inputs']}
    mounted = ('output_dir', 'work_dir', 'mounted_folders')
    assert {inputs[name]['type'] for name in mounted} == {'File'}
    assert (inputs['nprocs']['integer'], inputs['mem_gb']['integer']) == (True, False)
    assert inputs['reference_labels']['min-list-entries'] == 2


def test_the_lock_file_meets_every_requirement_without_torch():
    locked = dict(line.split('==') for line in (ROOT / 'requirements.lock').read_text().split())
    setup = ConfigParser()
    setup.read(ROOT / 'setup.cfg')
    for needed in map(Requirement, setup['options']['install_requires'].strip().splitlines()):
        assert locked[needed.name.lower()] in needed.specifier
    assert 'torch' not in locked


def test_every_flag_is_in_the_manual():
    manual = ' '.join(page.read_text() for page in ROOT.glob('docs/*.md'))
    flags = {each.get('command-line-flag') for each in descriptor()['inputs']} - {None}
    assert flags <= set(re.findall(r'--[a-z-]+', manual))


def test_inside_the_image_the_list_says_why_tools_cannot_run():
    listed = run_app('--list-segmenters', env=os.environ | {'HIPSEG_IN_IMAGE': '1'}).stdout
    words = ' '.join(listed.split())
    assert 'hipnet ready' in words
    assert 'freesurfer missing this image holds no outside tools' in words


def test_both_levels_write_the_files_that_the_image_is_checked_for(demo, tmp_path):
    homeless = {'HOME': '/nonexistent', 'PYTHONPATH': os.environ.get('PYTHONPATH', '')}
    flags = ['--participant-label', 'sim01', '--tissue']
    run_app(demo, tmp_path, 'participant', *flags, env=homeless, fresh=True)
    run_app(demo, tmp_path, 'group', env=homeless, fresh=True)
    files = [str(path.relative_to(tmp_path)) for path in tmp_path.rglob('*') if path.is_file()]
    written = sorted(name for name in files if not name.startswith(('.', 'logs')))
    assert written == (ROOT / '.circleci/expected-files.txt').read_text().split()
    assert not Path('/nonexistent').exists()
