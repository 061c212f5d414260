"""One way to start a program, whether it is installed here or in a container."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.process import finishing_with, probe, run_logged


@dataclass(frozen=True)
class Program:
    """The forms in which a tool may be installed."""

    command: str | None = None  # on the PATH, or in an image
    script: str | None = None  # in a checkout, which the configured path names
    modules: tuple[str, ...] = ()  # what that script, or a tool with neither form, imports
    variables: tuple[str, ...] = ()  # what a local install needs set
    image: str | None = None
    entrypoint: bool = False  # whether the image's own entry point is the program


@dataclass(frozen=True)
class Mount:
    host: Path
    inside: str
    writable: bool = False


@dataclass(frozen=True)
class Launcher:
    """``engine`` is a container engine's path; without one, ``local`` starts the program."""

    program: Program
    config: ToolConfig
    runner: str
    local: tuple[str, ...] = ()
    engine: str | None = None
    image: str | None = None

    def __str__(self) -> str:
        return f'{self.runner}: {self.image or " ".join(self.local)}'

    def seen(self, mount: Mount) -> Path:
        """Give the path at which the program finds ``mount``."""
        return Path(mount.inside) if self.engine else mount.host

    def run(
        self,
        command: Sequence[str],
        mounts: Sequence[Mount],
        env: Mapping[str, str],
        log: Path,
        seconds: float,
    ) -> int | None:
        """Run ``command``, whose first word names the program, in the first of ``mounts``."""
        home, env = mounts[0].host, {**env, **self.config.env}
        if self.runner == 'local':
            own = command[0] == self.program.command or not self.program.command
            command = [*(self.local if own else command[:1]), *command[1:]]
            return run_logged(command, home, self._local_env() | env, log, seconds)
        if self.runner == 'apptainer':
            return run_logged(
                self._apptainer(command, mounts, env), home, os.environ, log, seconds
            )
        # Ending Docker's client leaves the container running.
        name = home.parent.name
        with finishing_with(lambda: probe([str(self.engine), 'rm', '--force', name])):
            full = self._docker(command, mounts, env, name)
            return run_logged(full, home, os.environ, log, seconds)

    def _local_env(self) -> dict[str, str]:
        search = os.pathsep.join([str(Path(self.local[0]).parent), os.environ.get('PATH', '')])
        hidden = {} if self.config.gpu else {'CUDA_VISIBLE_DEVICES': ''}
        return {**os.environ, 'PATH': search, 'PYTHONDONTWRITEBYTECODE': '1', **hidden}

    def _docker(
        self, command: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str], name: str
    ) -> list[str]:
        words = [str(self.engine), 'run', '--rm', '--pull', 'never', '--network', 'none']
        words += ['--name', name, '--user', f'{os.getuid()}:{os.getgid()}']
        words += ['--workdir', mounts[0].inside, *(['--gpus', 'all'] if self.config.gpu else [])]
        for mount in mounts:
            words += ['--volume', _binding(mount)]
        for key, value in {'HOME': mounts[0].inside, **env}.items():
            words += ['--env', f'{key}={value}']
        words += [] if self.program.entrypoint else ['--entrypoint', command[0]]
        return [*words, str(self.image), *command[1:]]

    def _apptainer(
        self, command: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str]
    ) -> list[str]:
        home = mounts[0]
        words = [str(self.engine), 'run' if self.program.entrypoint else 'exec']
        # Without --containall the user's folders, and so the inputs, would be writable.
        words += ['--containall', '--workdir', str(home.host.parent), '--pwd', home.inside]
        words += ['--home', f'{home.host}:{home.inside}', *(['--nv'] if self.config.gpu else [])]
        for mount in mounts[1:]:
            words += ['--bind', _binding(mount)]
        for key, value in env.items():
            words += ['--env', f'{key}={value}']
        return [*words, str(self.image), *command[self.program.entrypoint :]]


def _binding(mount: Mount) -> str:
    return f'{mount.host}:{mount.inside}:{"rw" if mount.writable else "ro"}'
