"""One way to start a program, whether it is installed here or in a container."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.process import finishing_with, probe, run_logged

GPU_CHOICE = 'CUDA_VISIBLE_DEVICES'


@dataclass(frozen=True)
class Program:
    """The forms in which a tool may be installed, and what each needs."""

    command: str | None = None  # on the PATH, or in an image
    script: str | None = None  # in a checkout, which the configured path names
    modules: tuple[str, ...] = ()  # what its Python must be able to import
    variables: tuple[str, ...] = ()  # what a local install needs set
    helpers: tuple[str, ...] = ()  # other programs that a local install calls
    image: str | None = None
    entrypoint: bool = False  # whether the image's own entry point is the program
    activator: str | None = None  # the entry script that, in some images, puts it on the PATH
    installed_in_tmp: bool = False  # whether the image's /tmp must stay in view
    gpu_needs_root: bool = False  # under Docker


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
    image_id: str = ''  # changes when another image takes the same name
    activator: str | None = None  # the program's, if this image starts through it
    rootless: bool = False

    def __str__(self) -> str:
        return f'{self.runner}: {self.image or " ".join(self.local)}'

    @property
    def identity(self) -> str:
        """Tell this install from any other, even an image that had the same name."""
        return f'{self} {self.image_id}'.strip()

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
        home = mounts[0].host
        if self.runner == 'local':
            own = command[0] == self.program.command or not self.program.command
            command = [*(self.local if own else command[:1]), *command[1:]]
            return run_logged(command, home, self.local_env(env), log, seconds)
        if self.config.gpu and GPU_CHOICE in os.environ:  # as a scheduler sets it
            env = {GPU_CHOICE: os.environ[GPU_CHOICE], **env}
        env = {**env, **self.config.env}
        command = [self.activator, *command] if self.activator else command
        if self.runner == 'apptainer':
            return run_logged(
                self._apptainer(command, mounts, env), home, os.environ, log, seconds
            )
        # Ending Docker's client leaves the container running.
        name = home.parent.name
        with finishing_with(lambda: probe([str(self.engine), 'rm', '--force', name])):
            full = self._docker(command, mounts, env, name)
            return run_logged(full, home, os.environ, log, seconds)

    def local_env(self, added: Mapping[str, str] | None = None) -> dict[str, str]:
        """Give the environment of a local run, in which the user's settings come last."""
        search = os.pathsep.join([str(Path(self.local[0]).parent), os.environ.get('PATH', '')])
        hidden = {} if self.config.gpu else {GPU_CHOICE: ''}
        ours = {'PATH': search, 'PYTHONDONTWRITEBYTECODE': '1', **hidden, **(added or {})}
        return {**os.environ, **ours, **self.config.env}

    def _docker(
        self, command: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str], name: str
    ) -> list[str]:
        words = [str(self.engine), 'run', '--rm', '--pull', 'never', '--network', 'none']
        words += ['--name', name]
        if self.rootless:  # root inside is then the caller outside, and no other id may write
            words += ['--user', '0:0']
        elif not (self.config.gpu and self.program.gpu_needs_root):
            words += ['--user', f'{os.getuid()}:{os.getgid()}']
        words += ['--workdir', mounts[0].inside, *(['--gpus', 'all'] if self.config.gpu else [])]
        for mount in mounts:
            words += ['--volume', _binding(mount)]
        # The image's password file lacks our user id, and some libraries stop without a name.
        for key, value in {'HOME': mounts[0].inside, 'USER': 'hipseg', **env}.items():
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
        if self.program.installed_in_tmp:
            words += ['--no-mount', 'tmp']
            env = {'TMPDIR': home.inside, **env}
        for mount in mounts[1:]:
            words += ['--bind', _binding(mount)]
        for key, value in env.items():
            # It reads a word with a second = as a row of CSV, which commas would split.
            quoted = '"{}={}"'.format(key, value.replace('"', '""'))
            words += ['--env', quoted if '=' in value else f'{key}={value}']
        return [*words, str(self.image), *command[self.program.entrypoint :]]


def _binding(mount: Mount) -> str:
    return f'{mount.host}:{mount.inside}:{"rw" if mount.writable else "ro"}'
