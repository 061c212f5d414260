"""FreeSurfer's subfields and nuclei from its longitudinal stream, over all a person's scans."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hipseg_bids.segmenters import freesurfer_files
from hipseg_bids.segmenters.external.freesurfer import FreeSurfer
from hipseg_bids.segmenters.external.fssubfields import FsSubfields
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.tool import Job

BASE = 'base'


class FsSubfieldsLong(FsSubfields):
    name = 'fssubfieldslong'
    description = (
        "fssubfieldslong is FreeSurfer's longitudinal segmentation of hippocampal subfields and "
        'amygdala nuclei (Iglesias et al. 2016), without the fissure.'
    )
    citations = (
        'Iglesias JE et al. (2016). Bayesian longitudinal segmentation of hippocampal '
        'substructures in brain MRI using subject-specific atlases. NeuroImage 141:542-555.',
    )
    descends_from = ('freesurfer', 'fssubfields')
    time_limit_hours = 30.0
    spans_sessions = True
    script = 'segmentHA_T1_long.sh'

    def __init__(self, configs: Mapping[str, ToolConfig]) -> None:
        super().__init__(configs)
        recon_all = FreeSurfer({FreeSurfer.name: self.config})
        self.mem_gb = max(self.mem_gb, recon_all.mem_gb)

    def commands(self, job: Job) -> list[Command]:
        rest: Command = ['-sd', job.outputs, '-all', '-openmp', job.threads]
        timepoints = [word for subject in job.subjects for word in ('-tp', subject)]
        return [
            ['recon-all', '-base', BASE, *timepoints, *rest],
            *(['recon-all', '-long', subject, BASE, *rest] for subject in job.subjects),
            self.subregions(job, '--long-base', BASE),
        ]

    def outputs_in(self, folder: Path) -> list[Path]:
        found = super().outputs_in(folder)
        time_points = freesurfer_files.longitudinal_among(path.parents[1] for path in found)
        return [path for path in found if path.parents[1] in time_points]

    def output_for(self, folder: Path, subject: str) -> Path | None:
        return super().output_for(folder / f'{subject}{freesurfer_files.LONG}{BASE}', subject)


TOOL = FsSubfieldsLong
