"""FreeSurfer's recon-all."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import freesurfer_files
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.layouts import release_in
from hipseg_bids.segmenters.tool import Job, Tool

CONFORMED_MM = 256
# From this version on, recon-all runs SynthSeg and other networks.
WITH_NETWORKS, NETWORKS_MEM_GB = (8,), 24.0


class FreeSurfer(Tool):
    name = 'freesurfer'
    description = "freesurfer is the aseg of FreeSurfer's recon-all (Fischl 2012)."
    citations = ('Fischl B (2012). FreeSurfer. NeuroImage 62:774-781.',)
    trained_on = ('CMA',)
    program = replace(freesurfer_files.FREESURFER, command='recon-all')
    install = freesurfer_files.INSTALL
    anchor = 'mri/aseg.mgz'
    mem_gb = 4.0
    time_limit_hours = 30.0

    def __init__(self, configs: Mapping[str, ToolConfig]) -> None:
        super().__init__(configs)
        if (freesurfer_files.installed_release(self.config) or ()) >= WITH_NETWORKS:
            self.mem_gb = self.config.mem_gb or NETWORKS_MEM_GB
            self.descends_from = ('synthseg',)

    def ancestors(self, anchors: Sequence[Path]) -> tuple[str, ...]:
        stamps = {freesurfer_files.build_stamp(anchor.parents[1]) for anchor in anchors}
        newest = max((release_in(stamp) or () for stamp in stamps), default=())
        return ('synthseg',) if newest >= WITH_NETWORKS else ()

    def decisive_files(self) -> Iterable[Path]:
        return [freesurfer_files.install_stamp(self.config)]

    def lacks(self) -> str | None:
        return None if freesurfer_files.find_license(self.config) else freesurfer_files.NO_LICENSE

    def prepare(self, job: Job) -> dict[str, str]:
        return freesurfer_files.licensed(job, self.config)

    def commands(self, job: Job) -> list[Command]:
        too_wide = (job.scan.grid.spacing * job.scan.grid.shape).max() > CONFORMED_MM + 0.01
        subject: Command = ['-subjid', job.subjects[0], '-sd', job.outputs, '-i', job.staged]
        return [
            ['recon-all', *subject, '-all', '-openmp', job.threads, *['-cw256'] * bool(too_wide)]
        ]

    def outputs_in(self, folder: Path) -> list[Path]:
        found = super().outputs_in(folder)
        return [path for path in found if not freesurfer_files.is_template(path.parents[1])]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        return freesurfer_files.read_aseg(anchor, ('aseg.stats',), scan)


TOOL = FreeSurfer
