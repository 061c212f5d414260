"""Finding out how a tool can be started on this machine."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from hipseg_bids.errors import MissingInputError
from hipseg_bids.segmenters.launch.config import RUNNERS, ToolConfig
from hipseg_bids.segmenters.launch.jobs import ask
from hipseg_bids.segmenters.launch.launcher import Launcher, Program
from hipseg_bids.segmenters.launch.process import probe
from hipseg_bids.versions import stamp

IN_IMAGE = (
    'this image holds no outside tools and cannot start containers; install hipseg_bids with pip '
    'on the host, or read results with --derivatives'
)
TRY_IMPORTS = """
import sys
folder, *names = sys.argv[1:]
sys.path.insert(0, folder)
del sys.argv[1:]
print('\\nstarted')
for name in names:
    try:
        __import__(name)
    except Exception as error:
        print('\\ncannot import %s (%s)' % (name, str(error).strip().split('\\n')[0]))
"""


def find_launcher(program: Program, config: ToolConfig) -> Launcher:
    """Take the configured runner, or the first that has the tool. Nothing is pulled."""
    if os.environ.get('HIPSEG_IN_IMAGE') and not (config.path or config.command):
        raise MissingInputError(IN_IMAGE)
    runners = [config.runner] if config.runner else list(RUNNERS)
    if not config.runner and (config.path or config.image):
        is_file = (config.image or '').endswith(('.sif', '.simg'))
        runners = ['local' if config.path else 'apptainer' if is_file else 'docker']
    finders, reasons = {'local': _local, 'docker': _docker, 'apptainer': _apptainer}, []
    for runner in runners:
        if runner == 'local' or config.runner or config.image or program.image:
            try:
                return finders[runner](program, config)
            except MissingInputError as error:
                reasons.append(str(error))
    raise MissingInputError('; '.join(reasons))


def _local(program: Program, config: ToolConfig) -> Launcher:
    start: tuple[str, ...]
    python = config.python or sys.executable
    if program.script and config.path and config.path.is_dir():
        if not (config.path / program.script).is_file():
            raise MissingInputError(f'{config.path} does not hold {program.script}')
        python = checked_python(python, program.modules, config, config.path)
        start = (python, str(config.path / program.script))
    elif program.command:
        start = (_executable(program.command, config.path),)
        given = {*os.environ, *config.env}
        if unset := [name for name in program.variables if name not in given]:
            raise MissingInputError(f'{", ".join(unset)} is not set')
    elif program.script:
        raise MissingInputError(f'no path is set to the folder that holds {program.script}')
    else:
        start = (checked_python(python, program.modules, config),)
    launcher = Launcher(program, config, 'local', start)
    search = launcher.local_env()['PATH']
    if absent := [name for name in program.helpers if not shutil.which(name, path=search)]:
        raise MissingInputError(f'the PATH lacks {" and ".join(absent)}, which it calls')
    return launcher


def _executable(command: str, path: Path | None) -> str:
    places = [path, path / command, path / 'bin' / command] if path else [Path(command)]
    for place in places:
        if found := shutil.which(place):
            return str(Path(found).absolute())
    raise MissingInputError(f'{command} is not {f"at {path}" if path else "on the PATH"}')


def checked_python(
    name: str, modules: Sequence[str], config: ToolConfig, checkout: Path | None = None
) -> str:
    """Give the path of the interpreter ``name``, once it has imported each of ``modules``.

    Only a real import shows a missing dependency of a module, or a Python that is too new for it.
    """
    python = _executable(name, None)
    launcher = Launcher(Program(), config, 'local', (python,))
    command = ['python', '-uc', f'exec({TRY_IMPORTS!r})', str(checkout or ''), *modules]
    lines = ask(launcher, command).splitlines()
    if 'started' not in lines:
        raise MissingInputError(f'{python} does not run')
    failures = [line for line in lines if line.startswith('cannot import ')]
    if failures:
        causes = ', '.join(line.removeprefix('cannot import ') for line in failures)
        causes = re.sub(r"(\w+) \(No module named '\1'\)", r'\1', causes)
        raise MissingInputError(f'{python} cannot import {causes}')
    return python


def _docker(program: Program, config: ToolConfig) -> Launcher:
    image = config.image or program.image
    if not (image and program.command):
        raise MissingInputError('it has no container image')
    if not (engine := shutil.which('docker')):
        raise MissingInputError(f'Docker is not installed to run {image}')
    fields = '{{.Id}} {{json .Config.Entrypoint}}'
    if (details := probe([engine, 'image', 'inspect', '--format', fields, image])) is None:
        raise MissingInputError(f'Docker is not running, or needs: docker pull {image}')
    # Docker lists it among its security options, and Podman gives it a value.
    rootless = re.search(r'^\s*rootless(: true)?$', probe([engine, 'info']) or '', re.MULTILINE)
    return Launcher(
        program,
        config,
        'docker',
        engine=engine,
        image=image,
        image_id=details.partition(' ')[0],
        activator=_activator(program, details),
        rootless=bool(rootless),
    )


def _apptainer(program: Program, config: ToolConfig) -> Launcher:
    if not (engine := shutil.which('apptainer') or shutil.which('singularity')):
        raise MissingInputError('Apptainer is not installed')
    if not (config.image and program.command and Path(config.image).exists()):
        build = f', made by: apptainer build tool.sif docker://{program.image}'
        raise MissingInputError(f'image must name a .sif file{build if program.image else ""}')
    runscript = program.activator and probe([engine, 'inspect', '--runscript', config.image])
    return Launcher(
        program,
        config,
        'apptainer',
        engine=engine,
        image=config.image,
        image_id=stamp(Path(config.image)),
        activator=_activator(program, runscript or ''),
    )


def _activator(program: Program, entry_point: str) -> str | None:
    return program.activator if program.activator and program.activator in entry_point else None
