"""FSL's FIRST."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues
from hipseg_bids.labels import HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool


class First(Tool):
    name = 'first'
    description = "first is FSL's FIRST (Patenaude et al. 2011)."
    citations = (
        'Patenaude B et al. (2011). A Bayesian model of shape and appearance for subcortical '
        'brain segmentation. NeuroImage 56:907-922.',
    )
    structures = (HIPPOCAMPUS,)
    trained_on = ('CMA',)
    program = Program('run_first_all', variables=('FSLDIR',))
    install = 'Install FSL 6 and source $FSLDIR/etc/fslconf/fsl.sh, or set image to one with FSL.'
    anchor = '*_all_*_firstseg.nii*'
    mem_gb = 2.0
    fixed_threads = 1
    writes_beside_input = True

    def decisive_files(self) -> Iterable[Path]:
        return [Path(self.launcher.local_env()['FSLDIR'], 'etc/fslversion')]

    def prepare(self, job: Job) -> dict[str, str]:
        # On a cluster, fsl_sub would queue the steps and return before any had run.
        (job.host_inputs / 'fsl_sub.yml').write_text('method: shell\n')
        local = {'FSLSUB_CONF': str(job.inputs / 'fsl_sub.yml'), 'SGE_ROOT': '', 'FSLPARALLEL': ''}
        return {'FSLOUTPUTTYPE': 'NIFTI_GZ', 'FSLSUB_PARALLEL': str(job.threads), **local}

    def commands(self, job: Job) -> list[Command]:
        stripped = ['-b'] if job.scan.location and job.scan.location.stripped else []
        files: Command = ['-i', job.staged, '-o', job.outputs / 'first']
        return [['run_first_all', *files, '-s', 'L_Hipp,R_Hipp', '-m', 'fast', *stripped]]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        values: LabelValues = {('L', HIPPOCAMPUS): (17,), ('R', HIPPOCAMPUS): (53,)}
        return Segmentation(conversion.from_labels(anchor, values, scan))


TOOL = First
