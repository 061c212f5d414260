"""FreeSurfer's subject folders and licence, which several tools share."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters.conversion import FREESURFER_VALUES, from_labels, number, volumes_in
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job

LONG = '.long.'
FREESURFER = Program(variables=('FREESURFER_HOME',), image='freesurfer/freesurfer:7.4.1')
INSTALL = 'Install FreeSurfer 7.3 or later and source its SetUpFreeSurfer.sh, or get its image.'
NO_LICENSE = "it needs FreeSurfer's free key: set FS_LICENSE, or license under [freesurfer]."


def find_license(config: ToolConfig) -> Path | None:
    home = Path(os.environ.get('FREESURFER_HOME', os.devnull))
    given = config.license or os.environ.get('FS_LICENSE')
    places = [Path(given)] if given else [home / 'license.txt', home / '.license']
    return next((path for path in places if path.is_file()), None)


def licensed(job: Job, config: ToolConfig) -> dict[str, str]:
    """Give a run its copy of the key, among the inputs so that it is not kept."""
    shutil.copyfile(str(find_license(config)), job.host_inputs / 'license.txt')
    return {'FS_LICENSE': str(job.inputs / 'license.txt'), 'SUBJECTS_DIR': str(job.outputs)}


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
    return (subject / 'base-tps').exists() or subject.name.startswith('fsaverage')


def read_aseg(aseg: Path, stats_names: tuple[str, ...], scan: Scan) -> Segmentation:
    subject = aseg.parents[1]
    labels = from_labels(aseg, FREESURFER_VALUES, scan, to_scan_xfm(subject))
    paths = (subject / 'stats' / name for name in stats_names)
    text = next((path.read_text(errors='replace') for path in paths if path.is_file()), '')
    rows = [line.split() for line in text.splitlines() if not line.startswith('#')]
    figures = {row[4]: row[3] for row in rows if len(row) > 4}
    figures |= dict(re.findall(r'^# Measure \w+, (eTIV), [^,]*, ([^,]*),', text, re.MULTILINE))
    reported = volumes_in(figures, '{side}-{structure}')
    return Segmentation(
        labels, None, reported, icv_mm3=number(figures, 'eTIV'), version=build_stamp(subject)
    )


def build_stamp(subject: Path) -> str | None:
    path = subject / 'scripts' / 'build-stamp.txt'
    return path.read_text(errors='replace').strip() if path.is_file() else None


def to_scan_xfm(subject: Path) -> np.ndarray | None:
    """Give the way back to the scan from a longitudinal result, which is in its base's space."""
    if LONG not in subject.name:
        return None
    from nitransforms.io.lta import FSLinearTransformArray  # slow to import, and seldom needed

    timepoint, base = subject.name.split(LONG, 1)
    places = [
        subject / 'mri/transforms' / f'{timepoint}_to_{subject.name}.lta',
        subject.parent / base / 'mri/transforms' / f'{timepoint}_to_{base}.lta',
    ]
    if (path := next((path for path in places if path.is_file()), None)) is None:
        raise DataError(
            f'{subject.name} is in the space of its base, but {places[0].name} is missing'
        )
    transform = FSLinearTransformArray.from_string(path.read_text(errors='replace'))['xforms'][0]
    transform.set_type(1)  # from RAS to RAS, as opposed to between voxels
    return np.linalg.inv(transform['m_L'])
