"""SynthSeg, from FreeSurfer or its own repository."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion, freesurfer_files
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.tool import Job, Tool


class SynthSeg(Tool):
    name = 'synthseg'
    description = 'synthseg is SynthSeg (Billot et al. 2023).'
    citations = (
        'Billot B et al. (2023). SynthSeg: segmentation of brain MRI scans of any contrast and '
        'resolution without retraining. Med Image Anal 86:102789.',
    )
    contrasts = ('T1w', 'T2w')
    trained_on = ('SynthSeg-maps',)
    descends_from = ('freesurfer',)
    program = replace(freesurfer_files.FREESURFER, command='mri_synthseg')
    install = f'{freesurfer_files.INSTALL} Or set path to a checkout of BBillot/SynthSeg.'
    anchor = '*synthseg*'
    mem_gb = 16.0
    SCRIPT = 'scripts/commands/SynthSeg_predict.py'

    def __init__(self, configs: Mapping[str, ToolConfig]) -> None:
        super().__init__(configs)
        self.config = freesurfer_files.sharing_install(self.config, configs.get('freesurfer'))
        if self.config.path and (self.config.path / self.SCRIPT).exists():
            self.program = replace(self.program, script=self.SCRIPT, modules=('tensorflow',))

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
        labels = re.compile(r'.*synthseg(\.rca)?\.(nii|nii\.gz|mgz)')
        return [path for path in super().outputs_in(folder) if labels.fullmatch(path.name)]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        labels = conversion.from_labels(anchor, conversion.FREESURFER_VALUES, scan)
        # A table may list a whole folder, under each input's name in its first column.
        stem = anchor.name.partition('_synthseg')[0]
        rows = (
            row
            for path in sorted(anchor.parent.glob('*.csv'))
            for row in conversion.read_rows(path)
        )
        own = (
            row for row in rows if next(iter(row.values())) == stem and 'left hippocampus' in row
        )
        row = next(own, {})
        reported = conversion.volumes_in(row, '{side} {structure}')
        return Segmentation(
            labels, None, reported, icv_mm3=conversion.number(row, 'total intracranial')
        )


TOOL = SynthSeg
