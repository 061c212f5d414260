"""FastSurfer's segmentation, without surfaces."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hipseg_bids.errors import MissingInputError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import freesurfer_files
from hipseg_bids.segmenters.launch.installations import checked_python
from hipseg_bids.segmenters.launch.jobs import Command, ask
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool

# Each release has more of these modules, which would download weights of their own.
OTHER_MODULES = ('--no_cereb', '--no_hypothal', '--no_cc')
VIEWS = 3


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
    install = (
        'Get its image. Or set path to a checkout of Deep-MI/FastSurfer 2.2 or later, and python '
        'to one with its requirements.'
    )
    anchor = 'mri/aparc.DKTatlas+aseg.deep.mgz'
    mem_gb = 8.0
    revision = 2

    @property
    def script(self) -> Path:
        return Path(self.launcher.local[0]).resolve()

    def decisive_files(self) -> Iterable[Path]:
        return self.script.parent.glob('checkpoints/aparc_vinn_*.pkl')

    def lacks(self) -> str | None:
        if self.launcher.engine:
            return None
        home = self.script.parent
        if len(list(self.decisive_files())) < VIEWS:
            return (
                f'its weights are not in {home}; in that folder, run: '
                'PYTHONPATH=. python FastSurferCNN/download_checkpoints.py --vinn'
            )
        default = re.search(r'^python="([^\s"]+)', self.script.read_text(errors='replace'), re.M)
        python = self.config.python or (default and default[1])
        if python and (home / 'FastSurferCNN').is_dir() and '--py' not in self.config.flags:
            try:
                checked_python(python, ['FastSurferCNN.run_prediction'], self.config, home)
            except MissingInputError as error:
                return f'{error}; set python to one with its requirements.'
        return None

    def commands(self, job: Job) -> list[Command]:
        device = 'cuda' if self.config.gpu else 'cpu'
        own_python = None if self.launcher.engine else self.config.python
        python = ['--py', own_python] if own_python else []
        usage = ask(self.launcher, ['run_fastsurfer.sh', '--help']).split()
        skipped = [flag for flag in OTHER_MODULES if flag in usage]
        subject: Command = ['--t1', job.staged, '--sid', job.subjects[0], '--sd', job.outputs]
        devices: Command = ['--device', device, '--viewagg_device', device]
        # Under rootless Docker it runs as root, whoever starts it.
        rest: Command = ['--threads', job.threads, '--allow_root', *python]
        return [['run_fastsurfer.sh', *subject, '--seg_only', *skipped, *devices, *rest]]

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
