"""What every step shares: one pickled output, and a cache that never serves a failure."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    traits,
)
from nipype.pipeline import engine as pe

from hipseg_bids.versions import package_digest

FAILURE_MARK = 'failed'


class StepInputSpec(BaseInterfaceInputSpec):
    code = traits.Str(desc='digest of the package, so that an upgrade empties the cache')
    num_threads = traits.Int(1, usedefault=True, nohash=True)


class _StepOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc='what the step computed, pickled')


class Step(SimpleInterface):
    """A cached step, whose :meth:`compute` gives one value."""

    output_spec = _StepOutputSpec

    def __init__(self, **inputs: Any) -> None:
        super().__init__(code=package_digest(), **inputs)

    def compute(self) -> Any:
        raise NotImplementedError

    def failed(self, value: Any) -> bool:
        """Tell whether ``value`` stands for a failure, which later steps carry into the tables."""
        return False

    def _run_interface(self, runtime: Any) -> Any:
        value, path = self.compute(), Path(runtime.cwd) / 'value.pkl'
        path.write_bytes(pickle.dumps(value, protocol=5))
        if self.failed(value):
            path.with_name(FAILURE_MARK).touch()
        self._results['out_file'] = str(path)
        runtime.environ = {}  # nipype would keep the user's environment in the cache
        return runtime


class Node(pe.Node):
    """A node that runs again if its step failed last time, since the cause may have passed."""

    def is_cached(self, rm_outdated: bool = False) -> tuple[bool, bool]:
        cached, current = super().is_cached(rm_outdated)
        return cached, current and not (Path(self.output_dir()) / FAILURE_MARK).exists()


def load(path: str) -> Any:
    """Read the value that a step computed."""
    return pickle.loads(Path(path).read_bytes())
