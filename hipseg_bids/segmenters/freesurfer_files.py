"""FreeSurfer's subject folders and licence, which several tools share."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters.conversion import FREESURFER_VALUES, from_labels, number, volumes_in
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.layouts import release_in
from hipseg_bids.segmenters.tool import Job

LONG = '.long.'
FASTSURFER_TIME_POINTS = 'base-tps.fastsurfer'
FREESURFER = Program(variables=('FREESURFER_HOME',), image='freesurfer/freesurfer:7.4.1')
INSTALL = 'Install FreeSurfer 7.3 or later and source its SetUpFreeSurfer.sh, or get its image.'
NO_LICENSE = "it needs FreeSurfer's free key: set FS_LICENSE, or license under [freesurfer]."


def _home(config: ToolConfig) -> Path:
    return Path({**os.environ, **config.env}.get('FREESURFER_HOME', os.devnull))


def install_stamp(config: ToolConfig) -> Path:
    """Give the file that names a local install's version; many of its programs are wrappers."""
    return _home(config) / 'build-stamp.txt'


def installed_release(config: ToolConfig) -> tuple[int, ...] | None:
    """Give the version of the FreeSurfer that would run, if its name or its install says."""
    return release_in(config.version or config.image or _text(install_stamp(config)))


def find_license(config: ToolConfig) -> Path | None:
    home = _home(config)
    given = config.license or config.env.get('FS_LICENSE') or os.environ.get('FS_LICENSE')
    places = [Path(given)] if given else [home / 'license.txt', home / '.license']
    return next((path for path in places if path.is_file()), None)


def licensed(job: Job, config: ToolConfig) -> dict[str, str]:
    """Give a run its copy of the key, among the inputs so that it is not kept."""
    shutil.copyfile(str(find_license(config)), job.host_inputs / 'license.txt')
    return {
        'FS_LICENSE': str(job.inputs / 'license.txt'),
        'SUBJECTS_DIR': str(job.outputs),
        'FS_ALLOW_DEEP': '1',  # without it, version 8.0 refuses to run its networks
    }


def sharing_install(own: ToolConfig, freesurfer: ToolConfig | None) -> ToolConfig:
    """Let a tool that comes with FreeSurfer use its settings, unless it has its own."""
    freesurfer = freesurfer or ToolConfig()
    own = replace(own, license=own.license or freesurfer.license)
    if own.runner or own.path or own.image:
        return own
    home = freesurfer.path and (
        freesurfer.path.parent if freesurfer.path.is_file() else freesurfer.path
    )
    shared = {key: getattr(freesurfer, key) for key in ('runner', 'image', 'version')}
    return replace(own, **shared, path=home, env=freesurfer.env | own.env)


def is_template(subject: Path) -> bool:
    """Tell a longitudinal base, which is no scan's result."""
    lists = ('base-tps', FASTSURFER_TIME_POINTS)
    return any((subject / name).exists() for name in lists) or subject.name.startswith('fsaverage')


def read_aseg(aseg: Path, stats_names: tuple[str, ...], scan: Scan) -> Segmentation:
    subject = aseg.parents[1]
    labels = from_labels(aseg, FREESURFER_VALUES, scan, to_scan_xfm(subject))
    text = next(filter(None, (_text(subject / 'stats' / name) for name in stats_names)), '')
    rows = [line.split() for line in text.splitlines() if not line.startswith('#')]
    figures = {row[4]: row[3] for row in rows if len(row) > 4}
    figures |= dict(re.findall(r'^# Measure \w+, (eTIV), [^,]*, ([^,]*),', text, re.MULTILINE))
    reported = volumes_in(figures, '{side}-{structure}')
    return Segmentation(
        labels, None, reported, icv_mm3=number(figures, 'eTIV'), version=build_stamp(subject)
    )


def build_stamp(subject: Path) -> str | None:
    return _text(subject / 'scripts' / 'build-stamp.txt').strip() or None


def _text(path: Path) -> str:
    return path.read_text(errors='replace') if path.is_file() else ''


def longitudinal_among(subjects: Iterable[Path]) -> set[Path]:
    """Pick the subject folders whose images are in the space of a longitudinal base."""
    bases_in = cache(_fastsurfer_bases)
    return {subject for subject in subjects if _transforms_to_base(subject, bases_in)}


def _fastsurfer_bases(subjects_dir: Path) -> dict[str, str]:
    """Give the base of each of FastSurfer's time points, whose own names do not show one."""
    lists = subjects_dir.glob(f'*/{FASTSURFER_TIME_POINTS}')
    return {name: path.parent.name for path in lists for name in _text(path).split()}


def _transforms_to_base(subject: Path, bases_in: Callable[[Path], dict[str, str]]) -> list[Path]:
    """List where a time point's transform may be; a cross-sectional result has no such place."""
    # These two signs stay with a folder that was renamed, or copied without its base.
    places = sorted(subject.glob(f'mri/transforms/*_to_*{LONG}*.lta'))
    places = [path for path in places if LONG not in path.name.partition('_to_')[0]]
    log = _text(subject / 'scripts/deep-seg.log')
    logged = re.findall(r'([^/\s]+)/long-inputs/([^/\s]+)/long_conform', log)
    for folder in subject, subject.resolve():
        pairs = [(timepoint, base) for base, timepoint in logged[:1]]
        if LONG in folder.name:
            pairs.append(folder.name.partition(LONG)[::2])
        elif base := bases_in(folder.parent).get(folder.name):
            pairs.append((folder.name, base))
        places += [
            folder.parent / base / f'mri/transforms/{timepoint}_to_{base}.lta'
            for timepoint, base in pairs
        ]
    return places


def to_scan_xfm(subject: Path) -> np.ndarray | None:
    """Give the way back to the scan from a longitudinal result, which is in its base's space."""
    if not (places := _transforms_to_base(subject, _fastsurfer_bases)):
        return None
    from nitransforms.io.lta import FSLinearTransformArray  # slow to import, and seldom needed

    if (path := next((path for path in places if path.is_file()), None)) is None:
        raise DataError(
            f'{subject.name} is in the space of its base, but {places[0].name} is missing'
        )
    transform = FSLinearTransformArray.from_string(_text(path))['xforms'][0]
    transform.set_type(1)  # from RAS to RAS, as opposed to between voxels
    return np.linalg.inv(transform['m_L'])
