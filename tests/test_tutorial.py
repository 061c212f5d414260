"""The commands of docs/tutorial.md, run as written, and what the tutorial says of the results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hipseg_bids.demo import STUDY
from hipseg_bids.demo_results import describe_results
from tests.helpers import table

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / 'docs/tutorial.md').read_text()
# The page's commands stand for this interpreter and this checkout, whatever is installed.
COMMANDS = """
python() { "$PYTHON" "$@"; }
hipseg-bids() { "$PYTHON" -m hipseg_bids "$@" --nprocs 1; }
"""


@pytest.fixture(scope='module')
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp('tutorial')
    script = COMMANDS + ''.join(re.findall(r'```sh\n(.*?)```', PAGE, re.DOTALL))
    env = os.environ | {'PYTHON': sys.executable, 'PYTHONPATH': str(ROOT)}
    subprocess.run(['bash', '-euc', script], cwd=folder, env=env, check=True)
    return folder / 'results'


def test_the_files_and_sections_that_it_names_exist(results):
    names = re.findall(r'`results/([\w./-]+)`', PAGE)
    names += [f'group/{name}' for name in re.findall(r'^\| `(\S+)` \|', PAGE, re.MULTILINE)]
    assert len(names) > 8
    assert [name for name in names if not (results / name).exists()] == []
    titles = [*re.findall(r'^\d\. \*\*(.+?)\*\*', PAGE, re.MULTILINE), 'Methods']
    found = re.findall(r'<h2[^>]*>(.*?)</h2>', (results / 'group.html').read_text())
    assert [title for title in found if title in titles] == titles


def test_the_scan_with_motion_is_flagged_and_then_rejected(results):
    assert set(table(results, 'verdicts')['automatic_flag']) <= {'check', 'fail'}
    assert table(results, 'left_out')['participant_id'].tolist() == ['sub-sim10']


def test_the_correction_is_used(results):
    row = table(results, 'wide').set_index('participant_id').loc['sub-sim09']
    assert row['hippocampus_L_mm3'] == pytest.approx(row['synth_hippocampus_L_mm3'])


def test_every_method_finds_the_smaller_hippocampus_of_the_patients(results):
    for rows in table(results, 'headline_tests'), table(results, 'contrasts'):
        assert set(zip(rows['group_a'], rows['group_b'], strict=True)) == {('patient', 'control')}
        assert (rows['ci_high'] < 0).all()
    rows = table(results, 'centiles').query('structure == "hippocampus" and measure == "total"')
    assert (rows.query('participant_id == "sub-sim06"')['centile'] < 2.5).all()


def test_the_simulated_losses_are_measured(results):
    rows = table(results, 'change').query('headline and structure == "hippocampus"')
    measured = rows.groupby('participant_id')['direct_change_percent'].mean().to_dict()
    losses = {f'sub-{each.label}': -100 * each.later_loss for each in STUDY if each.later_loss}
    assert measured == pytest.approx(losses, abs=1)


def test_the_demo_gives_a_result_of_each_kind(results):
    text = '\n'.join(describe_results(results))
    assert text.startswith('These data are SIMULATED')
    kinds = re.findall(r'^(\w+): .*\d', text, re.MULTILINE)
    assert kinds == ['Outline', 'Centile', 'Change', 'Groups', 'Methods']
    assert 'nan' not in re.findall(r'\w+', text)
