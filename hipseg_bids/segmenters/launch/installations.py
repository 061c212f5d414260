"""Finding out how a tool can be started on this machine."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from hipseg_bids.errors import MissingInputError
from hipseg_bids.segmenters.launch.config import RUNNERS, ToolConfig
from hipseg_bids.segmenters.launch.launcher import Launcher, Program
from hipseg_bids.segmenters.launch.process import probe

IN_IMAGE = (
    'this image holds no outside tools and cannot start containers; install hipseg_bids with pip '
    'on the host, or read results with --derivatives'
)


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
    if program.script and config.path and config.path.is_dir():
        if not (config.path / program.script).is_file():
            raise MissingInputError(f'{config.path} does not hold {program.script}')
        start = (_python(program, config), str(config.path / program.script))
    elif program.command:
        start = (_executable(program.command, config.path),)
        given = {*os.environ, *config.env}
        if unset := [name for name in program.variables if name not in given]:
            raise MissingInputError(f'{", ".join(unset)} is not set')
    elif program.script:
        raise MissingInputError(f'no path is set to the folder that holds {program.script}')
    else:
        start = (_python(program, config),)
    return Launcher(program, config, 'local', start)


def _executable(command: str, path: Path | None) -> str:
    places = [path, path / command, path / 'bin' / command] if path else [Path(command)]
    for place in places:
        if found := shutil.which(place):
            return str(Path(found).absolute())
    raise MissingInputError(f'{command} is not {f"at {path}" if path else "on the PATH"}')


def _python(program: Program, config: ToolConfig) -> str:
    python = _executable(config.python or sys.executable, None)
    check = (
        'import sys, importlib.util as u; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))'
    )
    if (absent := probe([python, '-c', check, *program.modules])) != '':
        raise MissingInputError(f'{python} ' + (f'lacks {absent}' if absent else 'does not run'))
    return python


def _docker(program: Program, config: ToolConfig) -> Launcher:
    image = config.image or program.image
    if not (image and program.command):
        raise MissingInputError('it has no container image')
    if not (engine := shutil.which('docker')):
        raise MissingInputError(f'Docker is not installed to run {image}')
    if probe([engine, 'image', 'inspect', '--format', '{{.Id}}', image]) is None:
        raise MissingInputError(f'Docker is not running, or needs: docker pull {image}')
    return Launcher(program, config, 'docker', engine=engine, image=image)


def _apptainer(program: Program, config: ToolConfig) -> Launcher:
    if not (engine := shutil.which('apptainer') or shutil.which('singularity')):
        raise MissingInputError('Apptainer is not installed')
    if not (config.image and program.command and Path(config.image).exists()):
        build = f', made by: apptainer build tool.sif docker://{program.image}'
        raise MissingInputError(f'image must name a .sif file{build if program.image else ""}')
    return Launcher(program, config, 'apptainer', engine=engine, image=config.image)
