"""FastSurfer's segmentation, without surfaces."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import freesurfer_files
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool


class FastSurfer(Tool):
    name = 'fastsurfer'
    description = 'fastsurfer is the segmentation of FastSurfer (Henschel et al. 2020).'
    citations = (
        'Henschel L et al. (2020). FastSurfer: a fast and accurate deep learning based '
        'neuroimaging pipeline. NeuroImage 219:117012.',
    )
    trained_on = ('ABIDE', 'ADNI', 'HCP', 'IXI', 'OASIS')
    descends_from = ('freesurfer',)
    program = Program('run_fastsurfer.sh', image='deepmi/fastsurfer:cpu-v2.3.3', entrypoint=True)
    install = 'Get its image, or set path to a checkout of Deep-MI/FastSurfer 2.3 or later.'
    anchor = 'mri/aparc.DKTatlas+aseg.deep.mgz'
    mem_gb = 8.0

    def lacks(self) -> str | None:
        if self.launcher.engine:
            return None
        home = Path(self.launcher.local[0]).resolve().parent
        if len(list(home.glob('checkpoints/aparc_vinn_*.pkl'))) >= 3:
            return None
        return f'its weights are not in {home}; run FastSurferCNN/download_checkpoints.py --vinn'

    def commands(self, job: Job) -> list[Command]:
        device = 'cuda' if self.config.gpu else 'cpu'
        words: Command = [
            *('run_fastsurfer.sh', '--t1', job.staged, '--sid', job.subjects[0]),
            *('--sd', job.outputs, '--seg_only', '--no_cereb', '--no_hypothal'),
            *('--device', device, '--viewagg_device', device, '--threads', job.threads),
        ]
        return [[*words, *['--allow_root'] * (os.getuid() == 0)]]

    def outputs_in(self, folder: Path) -> list[Path]:
        found = super().outputs_in(folder)
        return [path for path in found if not freesurfer_files.is_template(path.parents[1])]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        result = freesurfer_files.read_aseg(
            anchor, ('aseg+DKT.stats', 'aseg+DKT.VINN.stats'), scan
        )
        build = anchor.parents[1] / 'scripts' / 'build.log'
        text = build.read_text(errors='replace') if build.is_file() else ''
        version = re.search(r'^\d+\.\d+\.\d+\S*', text, re.MULTILINE)
        return replace(result, version=version[0] if version else None)


TOOL = FastSurfer
