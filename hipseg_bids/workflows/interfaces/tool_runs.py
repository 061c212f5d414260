"""The one interface through which every outside tool is run.

A tool's own output folder can hold the whole head, face included. It is therefore kept only in
a work folder that lies outside the output folder; otherwise only the masks read from it are.
"""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nipype.interfaces.base import DynamicTraitedSpec, traits
from nipype.interfaces.io import add_traits

from hipseg_bids.errors import DataError, HipsegError
from hipseg_bids.imaging.scans import Scan, load_scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters.launch.jobs import private_folder
from hipseg_bids.segmenters.tool import Tool
from hipseg_bids.workflows.interfaces.base import Step, StepInputSpec, load
from hipseg_bids.workflows.outcomes import outcome_of


@dataclass(frozen=True)
class ToolRun:
    """What a tool made of each scan, by the scan's plain name, and where its own output lay."""

    outcomes: dict[str, Segmentation | str] = field(default_factory=dict)
    folder: Path | None = None
    cause: str | None = None  # why the whole run failed

    def segmentation(self, tool: Tool, subject: str, scan: Scan) -> Segmentation:
        """Give one scan's masks. A folder that was kept is read anew, by the current code."""
        if self.cause:
            raise DataError(self.cause)
        if self.folder and self.folder.is_dir():
            return tool.read_run(self.folder, subject, scan)
        outcome = self.outcomes.get(subject, f'{tool.name} wrote no mask for this scan')
        if isinstance(outcome, str):
            raise DataError(outcome)
        return outcome


class _RunToolInputSpec(DynamicTraitedSpec, StepInputSpec):
    tool = traits.Instance(Tool, mandatory=True, nohash=True)
    fingerprint = traits.Str(mandatory=True, hash_files=False)
    scans = traits.Dict(mandatory=True, nohash=True, desc="each scan's path, by its plain name")
    checksums = traits.List(traits.Str, mandatory=True, hash_files=False)
    given = traits.Dict(
        hash_files=False, desc='runs of the required tool that were made elsewhere'
    )
    required = traits.Any(None, usedefault=True, nohash=True, desc='that tool, if it runs here')
    logs = traits.Dict(
        mandatory=True, nohash=True, desc="the log of each tool, by the tool's name"
    )
    keeps_output = traits.Bool(mandatory=True, desc="whether the tool's folder stays in the cache")
    scratch = traits.Any(
        None, usedefault=True, nohash=True, desc='else where it waits for tools that start from it'
    )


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

    def compute(self) -> ToolRun:
        inputs = self.inputs
        with private_folder() as passing:
            home = Path.cwd() if inputs.keeps_output else inputs.scratch or passing
            try:
                home.mkdir(0o700, parents=True, exist_ok=True)
                return self._run(home / 'outputs', self._starting_points(passing))
            except (HipsegError, OSError) as error:
                return ToolRun(cause=str(error))

    def _run(self, folder: Path, earlier: Mapping[str, Path]) -> ToolRun:
        inputs, tool = self.inputs, self.inputs.tool
        scans = {name: load_scan(inputs.scans[name]) for name in earlier or inputs.scans}
        if not isinstance(first := next(iter(scans.values())), Scan):
            raise DataError(first.problem)
        shutil.rmtree(folder, ignore_errors=True)
        tool.run(first, list(scans), inputs.num_threads, folder, inputs.logs[tool.name], earlier)
        outcomes = {
            name: outcome_of(lambda scan, name=name: tool.read_run(folder, name, scan), scan)  # type: ignore[misc]
            for name, scan in scans.items()
        }
        if all(isinstance(each, str) for each in outcomes.values()):
            raise DataError(next(iter(outcomes.values())))  # so that a bad mask is tried again
        return ToolRun(outcomes, folder)

    def _starting_points(self, passing: Path) -> dict[str, Path]:
        """Give the required tool's folder for each scan that has one."""
        found: dict[str, Path | str] = {
            name: self._required_folder(name, load(getattr(self.inputs, field)), passing)
            for name, field in self._awaits.items()
        }
        found |= self.inputs.given or {}
        folders = {name: each for name, each in found.items() if isinstance(each, Path)}
        if found and not folders:
            raise DataError(f'it needs {self.inputs.tool.requires}: {next(iter(found.values()))}')
        return folders

    def _required_folder(self, name: str, run: ToolRun, passing: Path) -> Path | str:
        if run.cause or run.folder is None:
            return str(run.cause)
        if run.folder.is_dir():
            return run.folder / name
        # An earlier job made it and kept only its masks, so it must be made again.
        inputs, tool, folder = self.inputs, self.inputs.required, passing / name
        cause = outcome_of(
            lambda scan: tool.run(
                scan, [name], inputs.num_threads, folder, inputs.logs[tool.name]
            ),
            load_scan(inputs.scans[name]),
        )
        return cause or folder / name

    def failed(self, value: ToolRun) -> bool:
        return value.cause is not None
