"""The one interface through which every outside tool is run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from nipype.interfaces.base import DynamicTraitedSpec, traits
from nipype.interfaces.io import add_traits

from hipseg_bids.errors import DataError, HipsegError
from hipseg_bids.imaging.scans import Scan, load_scan
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.workflows.interfaces.base import Step, StepInputSpec, load

Run = Path | str  # the folder that a tool wrote, or why it failed


class _RunToolInputSpec(DynamicTraitedSpec, StepInputSpec):
    tool = traits.Instance(Tool, mandatory=True, nohash=True)
    fingerprint = traits.Str(mandatory=True, hash_files=False)
    scans = traits.Dict(mandatory=True, nohash=True, desc="each scan's path, by its plain name")
    checksums = traits.List(traits.Str, mandatory=True, hash_files=False)
    given = traits.Dict(
        hash_files=False, desc='runs of the required tool that were made elsewhere'
    )
    log = traits.Instance(Path, mandatory=True, nohash=True)


class RunTool(Step):
    """Run a tool on a scan, or on all of a person's. Inputs ``awaits`` are runs that it needs.

    A run can take hours, so it is redone for a change of scan or tool but not of this app.
    """

    input_spec = _RunToolInputSpec

    def __init__(self, awaits: dict[str, str], **inputs: Any) -> None:
        super().__init__(**inputs)
        self.inputs.code = ''
        self._awaits = awaits
        add_traits(self.inputs, list(awaits.values()))

    def compute(self) -> Run:
        inputs, keep = self.inputs, Path.cwd() / 'outputs'
        try:
            earlier = self._earlier()
            subjects = list(earlier or inputs.scans)
            scan = load_scan(inputs.scans[subjects[0]])
            if not isinstance(scan, Scan):
                return scan.problem
            inputs.tool.run(scan, subjects, inputs.num_threads, keep, inputs.log, earlier)
            if not inputs.tool.spans_sessions:
                inputs.tool.read_run(keep, subjects[0], scan)  # so a bad mask is tried again
        except (HipsegError, OSError) as error:
            return str(error)
        return keep

    def _earlier(self) -> dict[str, Path]:
        runs = {name: load(getattr(self.inputs, field)) for name, field in self._awaits.items()}
        runs = {name: run / name if isinstance(run, Path) else run for name, run in runs.items()}
        runs |= self.inputs.given or {}
        folders = {name: run for name, run in runs.items() if isinstance(run, Path)}
        if runs and not folders:
            raise DataError(f'it needs {self.inputs.tool.requires}: {next(iter(runs.values()))}')
        return folders

    def failed(self, value: Run) -> bool:
        return isinstance(value, str)
