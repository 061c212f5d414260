import os
import signal
import time
from pathlib import Path

import pytest
from nipype.interfaces.base import BaseInterfaceInputSpec, SimpleInterface, TraitedSpec, traits
from nipype.pipeline import engine as pe

from hipseg_bids.cli.main import main
from hipseg_bids.workflows.plugin import WORKER_DIED, PoolPlugin
from tests.helpers import HIPNET_ALONE, run_app, table


class _ActInputSpec(BaseInterfaceInputSpec):
    action = traits.Str()
    after = traits.Any()


class _ActOutputSpec(TraitedSpec):
    done = traits.Bool()


class Act(SimpleInterface):
    input_spec, output_spec = _ActInputSpec, _ActOutputSpec

    def _run_interface(self, runtime):
        if self.inputs.action == 'die':
            os.kill(os.getpid(), signal.SIGKILL)
        if self.inputs.action == 'raise':
            raise ValueError('a bug')
        started = time.monotonic()
        time.sleep(0.05)
        Path('span').write_text(f'{started} {time.monotonic()}')
        self._results['done'] = True
        return runtime


def run(tmp_path, nodes, edges=(), n_procs=2, memory_gb=8):
    workflow = pe.Workflow('wf', base_dir=str(tmp_path))
    workflow.config['execution'] |= {'crashdump_dir': str(tmp_path), 'crashfile_format': 'txt'}
    workflow.config['execution']['remove_unnecessary_outputs'] = False
    workflow.add_nodes(nodes)
    for first, second in edges:
        workflow.connect(nodes[first], 'done', nodes[second], 'after')
    outcomes = {}

    def note(node, status):
        outcomes[node.name] = getattr(node, 'error', status)

    workflow.run(PoolPlugin({'n_procs': n_procs, 'memory_gb': memory_gb, 'status_callback': note}))
    return outcomes


@pytest.mark.parametrize(
    ('action', 'cause'), [('die', WORKER_DIED), ('raise', 'ValueError: a bug')]
)
def test_a_broken_node_costs_only_its_dependants(tmp_path, action, cause):
    nodes = [pe.Node(Act(action=action if name == 'b' else ''), name) for name in 'abcd']
    assert run(tmp_path, nodes, [(1, 2), (0, 3)]) == {'a': 'end', 'b': cause, 'd': 'end'}
    assert len(list(tmp_path.glob('crash-*.txt'))) == 1


@pytest.mark.parametrize('needs', [{'n_procs': 2}, {'mem_gb': 5}, {'mem_gb': 50}])
def test_nodes_that_do_not_fit_together_take_turns(tmp_path, needs):
    run(tmp_path, [pe.Node(Act(), name, **needs) for name in 'abc'])
    spans = sorted(list(map(float, path.read_text().split())) for path in tmp_path.rglob('span'))
    moments = [moment for span in spans for moment in span]
    assert len(moments) == 6
    assert moments == sorted(moments)


def test_a_scan_whose_worker_dies_keeps_its_rows(one_scan, tmp_path, monkeypatch):
    def die(*_, **__):
        os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr('hipseg_bids.workflows.interfaces.segmenting.load_scan', die)
    monkeypatch.setattr(os, 'environ', dict(os.environ))
    assert main([str(one_scan), str(tmp_path / 'out'), 'participant', *HIPNET_ALONE]) == 1
    run_app(one_scan, tmp_path / 'out', 'group')
    assert table(tmp_path / 'out', 'volumes')['status'].str.contains(WORKER_DIED).all()
    run_app(one_scan, tmp_path / 'out', 'participant', *HIPNET_ALONE)
