"""SynthSeg, from FreeSurfer or its own repository."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion, freesurfer_files
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.tool import Job, Tool

MODULES = ('tensorflow', 'SynthSeg.predict_synthseg')
LABELS_NAME = re.compile(r'.*synthseg(\.rca)?\.(nii|nii\.gz|mgz)')
IMAGE_ENDING = re.compile(r'\.(nii|nii\.gz|mgz)$')


class SynthSeg(Tool):
    name = 'synthseg'
    description = 'synthseg is SynthSeg (Billot et al. 2023).'
    citations = (
        'Billot B et al. (2023). SynthSeg: segmentation of brain MRI scans of any contrast and '
        'resolution without retraining. Med Image Anal 86:102789.',
    )
    contrasts = ('T1w', 'T2w', 'FLAIR')
    trained_on = ('SynthSeg-maps',)
    descends_from = ('freesurfer',)
    program = replace(freesurfer_files.FREESURFER, command='mri_synthseg')
    install = (
        f'{freesurfer_files.INSTALL} Or set path to a checkout of BBillot/SynthSeg, and python to '
        'a Python 3.8 in which you ran: pip install -r requirements_python3.8.txt'
    )
    anchor = '*synthseg*'
    mem_gb = 16.0
    SCRIPT = 'scripts/commands/SynthSeg_predict.py'

    def __init__(self, configs: Mapping[str, ToolConfig]) -> None:
        super().__init__(configs)
        self.config = freesurfer_files.sharing_install(self.config, configs.get('freesurfer'))
        if self.config.path and (self.config.path / self.SCRIPT).exists():
            self.program = replace(self.program, script=self.SCRIPT, modules=MODULES)

    def _checkout_weights(self) -> list[Path]:
        """List the networks that a checkout loads, given the user's flags."""
        if not (self.program.script and self.config.path):
            return []
        flags = self.config.flags
        names = ['1.0' if '--v1' in flags else 'robust_2.0' if '--robust' in flags else '2.0']
        names += [f'{name}_2.0' for name in ('parc', 'qc') if f'--{name}' in flags]
        return [self.config.path / f'models/synthseg_{name}.h5' for name in names]

    def decisive_files(self) -> Iterable[Path]:
        return self._checkout_weights() or [freesurfer_files.install_stamp(self.config)]

    def lacks(self) -> str | None:
        absent = [str(path) for path in self._checkout_weights() if not path.is_file()]
        if not absent:
            return None
        return (
            f'{" and ".join(absent)} must be downloaded, from the link in its README. '
            'Only the weights for flags = ["--v1"] come with the checkout.'
        )

    def commands(self, job: Job) -> list[Command]:
        files: Command = [
            '--o',
            job.outputs / 'T1_synthseg.nii.gz',
            '--vol',
            job.outputs / 'volumes.csv',
        ]
        device = [] if self.config.gpu else ['--cpu']
        return [['mri_synthseg', '--i', job.staged, *files, '--threads', job.threads, *device]]

    def outputs_in(self, folder: Path) -> list[Path]:
        found = [path for path in super().outputs_in(folder) if LABELS_NAME.fullmatch(path.name)]
        return [path for path in found if not freesurfer_files.is_template(path.parents[1])]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        # From version 8 on, recon-all leaves its own run of SynthSeg in each subject's folder.
        subject = anchor.parents[1] if anchor.parent.name == 'mri' else None
        xfm = freesurfer_files.to_scan_xfm(subject) if subject else None
        labels = conversion.from_labels(anchor, conversion.FREESURFER_VALUES, scan, xfm)
        row = _volumes_row(anchor, subject)
        reported = conversion.volumes_in(row, '{side} {structure}')
        return Segmentation(
            labels, None, reported, icv_mm3=conversion.number(row, 'total intracranial')
        )


def _volumes_row(anchor: Path, subject: Path | None) -> dict[str, str]:
    """Find a result's row; a table may list a whole folder, by the names of the inputs."""
    stem = anchor.name.rpartition('_synthseg')[0] or 'orig'
    tables = sorted(anchor.parent.glob('*.csv'))
    tables += [subject / 'stats/synthseg.vol.csv'] if subject else []
    rows = (row for path in tables for row in conversion.read_rows(path))
    own = (
        row
        for row in rows
        if 'left hippocampus' in row and IMAGE_ENDING.sub('', next(iter(row.values()))) == stem
    )
    return next(own, {})


TOOL = SynthSeg
