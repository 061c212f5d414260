"""SPM12 as the engine: standalone, in a container, or a checkout under MATLAB or Octave."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import nibabel as nb
import numpy as np

from hipseg_bids.errors import DataError, MissingInputError
from hipseg_bids.extras.tissue.unified import OUTER_GAUSSIANS
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.reading import read_labels
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.installations import find_launcher
from hipseg_bids.segmenters.launch.jobs import private_folder, run_commands, thread_variables
from hipseg_bids.segmenters.launch.launcher import Launcher, Mount, Program

NAME, SCRIPT = 'spm12', 'run_spm12.sh'
TIME_LIMIT_HOURS, MEM_GB = 2.0, 2.5
INSTALL = (
    'Under [spm12] in --segmenter-config, set path to run_spm12.sh and runtime to MATLAB '
    "Runtime's folder, or path to an SPM12 folder with matlab or octave on the PATH, or set image."
)
INTERPRETERS = {'matlab': ['-batch'], 'octave': ['--no-gui', '--norc', '--quiet', '--eval']}
RUN_BATCH = "addpath(getenv('SPM_HOME')); spm('Ver'); spm_standalone('batch', 'job.m');"


class Spm12:
    def __init__(self, config: ToolConfig) -> None:
        self.mem_gb = config.mem_gb or MEM_GB
        self.hours = config.time_limit_hours or TIME_LIMIT_HOURS
        try:
            self.launcher, self.command = _find(config)
        except MissingInputError as error:
            raise MissingInputError(f'{NAME} cannot run here: {error}. {INSTALL}') from error

    @property
    def version(self) -> str:
        config = self.launcher.config
        return config.version or Path(config.image or self.command[0]).name

    def __repr__(self) -> str:
        return f'{self.launcher} {self.launcher.config}'

    def classify(self, images: Sequence[Volume], gaussians: int, log: Path) -> np.ndarray:
        """Give GM, WM and CSF for ``images``, which share a grid and lie as the template does."""
        with private_folder() as root:
            mount = Mount(root / 'out', '/outputs', True)
            mount.host.mkdir()
            names = [f'channel{index}.nii' for index in range(len(images))]
            for name, image in zip(names, images, strict=True):
                nb.save(nb.Nifti1Image(_as_stored(image.data), image.affine), mount.host / name)
            paths = [self.launcher.seen(mount) / name for name in names]
            (mount.host / 'job.m').write_text(batch(paths, gaussians))
            env = thread_variables(self.launcher.config.threads or 1)
            ending = run_commands(
                NAME, self.launcher, [self.command], [mount], env, log, self.hours
            )
            written = [mount.host / f'c{tissue}{names[0]}' for tissue in (1, 2, 3)]
            if not all(path.exists() for path in written):
                raise DataError(f'{NAME} wrote no maps and {ending}; see {log.name}')
            maps = list(map(read_labels, written))
        if not all(each.grid.matches(images[0].grid) for each in maps):
            raise DataError(f"{NAME}'s maps do not lie on the scan; see {log.name}")
        return np.array([each.data for each in maps], np.float32)


def _as_stored(data: np.ndarray) -> np.ndarray:
    """Give whole numbers an integer type, since only then does SPM12 dither away their steps."""
    whole = np.rint(data)
    # The few voxels that were clipped to a percentile need not be whole.
    is_whole = np.count_nonzero(whole != data) < 1e-3 * data.size
    return whole.astype(np.int32) if is_whole and 1 < whole.max() < 2**31 else data


def _find(config: ToolConfig) -> tuple[Launcher, list[str]]:
    if not (config.path and (config.path / 'spm.m').is_file()):
        return _standalone(config)
    name = next(filter(shutil.which, INTERPRETERS), 'octave')
    if name == 'octave' and not any(config.path.glob('*.mex')):
        raise MissingInputError(
            f'matlab is not on the PATH, and {config.path} is not compiled for Octave; apply the '
            "patch in spm/spm-octave, then run make PLATFORM=octave install in SPM12's src folder"
        )
    hosted = replace(
        config, runner='local', path=None, env={'SPM_HOME': str(config.path)} | config.env
    )
    return find_launcher(Program(name), hosted), [name, *INTERPRETERS[name], RUN_BATCH]


def _standalone(config: ToolConfig) -> tuple[Launcher, list[str]]:
    """Start its script, whose first argument is MATLAB Runtime's folder, or else its binary."""
    script = config.path if config.path and config.path.name == SCRIPT else None
    # Users may have written the folder into the script, which then takes no such argument.
    if script and script.is_file() and not config.runtime and b'"$1"' in script.read_bytes():
        raise MissingInputError(f'{SCRIPT} needs runtime to be set')
    command = SCRIPT if config.runtime and not config.image else NAME
    launcher = find_launcher(Program(command, entrypoint=True), config)
    runtime = [str(config.runtime)] if command == SCRIPT else []
    return launcher, [command, *runtime, 'batch', 'job.m']


def batch(paths: Sequence[Path], gaussians: int) -> str:
    """Write a job with SPM12's defaults but for the number of Gaussians."""
    settings = [
        f"channel({index}).vols = {{'{path.as_posix()},1'}}" for index, path in enumerate(paths, 1)
    ]
    for index, count in enumerate((gaussians,) * 3 + OUTER_GAUSSIANS, 1):
        settings += [
            f"tissue({index}).tpm = {{fullfile(spm('Dir'), 'tpm', 'TPM.nii,{index}')}}",
            f'tissue({index}).ngaus = {count}',
            f'tissue({index}).native = [{int(index <= 3)} 0]',
            f'tissue({index}).warped = [0 0]',
        ]
    return ''.join(f'matlabbatch{{1}}.spm.spatial.preproc.{line};\n' for line in settings)
