"""What an adapter says of its tool, and the one way in which all of them are run."""

from __future__ import annotations

import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.folders import files_under
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.installations import find_launcher
from hipseg_bids.segmenters.launch.jobs import (
    Command,
    private_folder,
    run_commands,
    thread_variables,
)
from hipseg_bids.segmenters.launch.launcher import Launcher, Mount, Program
from hipseg_bids.segmenters.launch.named_files import named_files
from hipseg_bids.segmenters.layouts import list_images
from hipseg_bids.segmenters.staging import stage
from hipseg_bids.versions import digest


@dataclass(frozen=True)
class Job:
    """One run of a tool. Its paths are as the tool sees them, but for the two ``host`` ones."""

    scan: Scan
    subjects: tuple[str, ...]  # a plain name for each scan; several only across sessions
    threads: int
    inputs: Path  # read-only in a container
    outputs: Path  # also the working folder
    staged: Path
    host_inputs: Path
    host_outputs: Path


class Tool(Segmenter):
    """An outside program. ``anchor`` is a glob for the output file that :meth:`read` is given."""

    program: Program
    install: str  # what to do if it is not here
    anchor: str
    time_limit_hours = 4.0
    fixed_threads: int | None = None  # what it takes whatever it is told
    staged_name = 'T1.nii.gz'
    writes_beside_input = False
    conforms_input = False
    requires: str | None = None  # the tool whose output folder it starts from
    spans_sessions = False
    revision = 1  # raise this when a change of command makes cached runs out of date

    def __init__(self, configs: Mapping[str, ToolConfig]) -> None:
        self.config = configs.get(self.name, ToolConfig())
        self.mem_gb = self.config.mem_gb or self.mem_gb

    @abstractmethod
    def commands(self, job: Job) -> list[Command]:
        """Give the commands to run in turn; the user's flags are added to the last."""

    @abstractmethod
    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        """Read the tool's output, whether it ran here or elsewhere."""

    def prepare(self, job: Job) -> dict[str, str]:
        """Write any other files that the tool needs, and give its environment variables."""
        return {}

    def lacks(self) -> str | None:
        """Say what else must be in place, since nothing is downloaded."""
        return None

    def check_earlier(self, folder: Path) -> None:
        """Raise ``DataError`` if the required tool's result is not one to start from."""

    def mounts(self) -> list[Mount]:
        return []

    def decisive_files(self) -> Iterable[Path]:
        """Give the weights and version stamps that tell one local install from another."""
        return ()

    def outputs_in(self, folder: Path) -> list[Path]:
        """List every result below ``folder``, each by the file that :meth:`read` takes."""
        return sorted(path for path in files_under(folder) if path.match(self.anchor))

    def preferred(self, anchors: list[Path], contrast: str) -> list[Path]:
        """Keep the best form of each result, where the tool wrote several."""
        return anchors

    def output_for(self, folder: Path, subject: str) -> Path | None:
        return next(iter(self.preferred(self.outputs_in(folder), self.contrasts[0])), None)

    def ancestors(self, anchors: Sequence[Path]) -> tuple[str, ...]:
        """Give ``descends_from`` for results made elsewhere, by whatever version made them."""
        return self.descends_from

    @cached_property
    def launcher(self) -> Launcher:
        return find_launcher(self.program, self.config)

    def check(self) -> str:
        try:
            launcher = self.launcher
        except MissingInputError as error:
            raise MissingInputError(f'{error}. {self.install}') from error
        if lacking := self.lacks():
            raise MissingInputError(lacking)
        return str(launcher)

    @cached_property
    def version(self) -> str:
        """Give the configured version, the image, or a digest of the local install."""
        if self.config.version or self.launcher.image:
            return self.config.version or Path(str(self.launcher.image)).name
        files = [Path(self.launcher.local[-1]), *self.decisive_files(), *named_files(self.config)]
        return f'local+{digest(path for path in files if path.is_file())}'

    @cached_property
    def _files_digest(self) -> str:
        return digest(named_files(self.config))

    @property
    def fingerprint(self) -> str:
        decisive = replace(self.config, time_limit_hours=None, mem_gb=None, threads=None)
        install = f'{self.version} {self.launcher.identity} {self._files_digest}'
        return f'{self.revision} {install} {decisive}'

    def threads_taken(self, offered: int) -> int:
        return self.config.threads or self.fixed_threads or offered

    def segment(self, scan: Scan, threads: int = 1) -> Segmentation:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, 'outputs')
            self.run(scan, ('scan',), threads, folder, Path(name, 'log'))
            return self.read_run(folder, 'scan', scan)

    def read_run(self, folder: Path, subject: str, scan: Scan) -> Segmentation:
        if (anchor := self.output_for(folder, subject)) is None:
            raise DataError(f'{self.name} wrote no mask for this scan')
        return self.read(anchor, scan)

    def run(
        self,
        scan: Scan,
        subjects: Sequence[str],
        threads: int,
        keep: Path,
        log: Path,
        earlier: Mapping[str, Path] | None = None,
    ) -> None:
        """Run in a private folder with a plain path, then move what was written to ``keep``.

        The folders in ``earlier`` are copied in first, each under its key.
        """
        if scan.problem:
            raise DataError(scan.problem)
        with private_folder() as root:
            mounts = [Mount(root / 'out', '/outputs', True), Mount(root / 'in', '/inputs')]
            job = self._stage(scan, subjects, threads, *mounts)
            for name, folder in (earlier or {}).items():
                self.check_earlier(folder)
                _copy_writable(folder, job.host_outputs / name)
            ending = self._launch(job, [*mounts, *self.mounts()], log)
            if self.writes_beside_input:
                (job.host_outputs / self.staged_name).unlink(missing_ok=True)
            shutil.move(job.host_outputs, keep)
        if not self.outputs_in(keep):
            found = f' It left {images}.' if (images := list_images(keep)) else ''
            raise DataError(f'{self.name} wrote no mask and {ending}; see {log.name}.{found}')

    def _stage(
        self, scan: Scan, subjects: Sequence[str], threads: int, outputs: Mount, inputs: Mount
    ) -> Job:
        outputs.host.mkdir()
        inputs.host.mkdir()
        home, seen = outputs if self.writes_beside_input else inputs, self.launcher.seen
        if not self.requires:
            stage(scan.path, home.host / self.staged_name, conform=self.conforms_input)
        staged = seen(home) / self.staged_name
        return Job(
            scan,
            tuple(subjects),
            threads,
            seen(inputs),
            seen(outputs),
            staged,
            inputs.host,
            outputs.host,
        )

    def _launch(self, job: Job, mounts: list[Mount], log: Path) -> str:
        env = thread_variables(job.threads) | self.prepare(job)
        hours = self.config.time_limit_hours or self.time_limit_hours
        return run_commands(self.name, self.launcher, self.commands(job), mounts, env, log, hours)


def _copy_writable(source: Path, target: Path) -> None:
    """Copy with links followed, so that a tool cannot write through one to the original."""
    for path in files_under(source):
        if path.is_file() and not path.name.startswith('IsRunning'):  # FreeSurfer's stale locks
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
