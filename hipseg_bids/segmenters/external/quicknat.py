"""QuickNAT, which takes only FreeSurfer's conformed grid."""

from __future__ import annotations

import shutil
from pathlib import Path

from hipseg_bids.imaging.scans import Scan
from hipseg_bids.inputs.label_tables import LabelValues
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool

VALUES: LabelValues = {
    ('L', HIPPOCAMPUS): (14,),
    ('R', HIPPOCAMPUS): (29,),
    ('L', AMYGDALA): (15,),
    ('R', AMYGDALA): (30,),
}
VIEWS = ('coronal', 'axial')


class QuickNat(Tool):
    name = 'quicknat'
    description = 'quicknat is QuickNAT (Guha Roy et al. 2019), with two views.'
    citations = (
        'Guha Roy A et al. (2019). QuickNAT: a fully convolutional network for quick and '
        'accurate segmentation of neuroanatomy. NeuroImage 186:713-727.',
    )
    trained_on = ('IXI', 'MICCAI2012', 'OASIS', 'IBSR', 'ADNI', 'CANDI')
    descends_from = ('freesurfer',)
    program = Program(script='run.py', modules=('torch', 'nn_common_modules', 'run'))
    install = (
        'Clone ai-med/quickNAT_pytorch and set path to it. Set python to one in which you ran: '
        'pip install -r requirements.txt'
    )
    anchor = 'volume_estimates.csv'
    mem_gb = 16.0
    time_limit_hours = 8.0
    conforms_input = True

    def decisive_files(self) -> list[Path]:
        folder = Path(str(self.config.path), 'saved_models')
        return [folder / f'finetuned_alldata_{view}.pth.tar' for view in VIEWS]

    def lacks(self) -> str | None:
        absent = [str(path) for path in self.decisive_files() if not path.is_file()]
        return f'{" and ".join(absent)} must be there; clone it again.' if absent else None

    def prepare(self, job: Job) -> dict[str, str]:
        home = Path(str(self.config.path))
        shutil.copyfile(home / 'settings.ini', job.host_outputs / 'settings.ini')
        (job.host_inputs / 'list.txt').write_text(f'{job.staged.name}\n')
        models = dict(zip(VIEWS, self.decisive_files(), strict=True))
        settings = {
            'device': 0 if self.config.gpu else 'cpu',
            **{f'{view}_model_path': str(path) for view, path in models.items()},
            'data_dir': str(job.inputs),
            'directory_struct': 'Linear',
            'volumes_txt_file': str(job.inputs / 'list.txt'),
            'batch_size': 4,
            'save_predictions_dir': str(job.outputs / 'predictions'),
            'view_agg': 'True',
            'estimate_uncertainty': 'False',
            'mc_samples': 10,
            'exit_on_error': True,
        }
        lines = (f'{key} = {value!r}'.replace('%', '%%') for key, value in settings.items())
        (job.host_inputs / 'eval.ini').write_text('\n'.join(['[EVAL_BULK]', *lines, '']))
        return {'TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD': '1'}  # its checkpoints are pickled models

    def commands(self, job: Job) -> list[Command]:
        return [['run.py', '--mode=eval_bulk', f'--setting_path={job.inputs / "eval.ini"}']]

    def outputs_in(self, folder: Path) -> list[Path]:
        """List the predictions, which have their inputs' names and lie beside the table."""
        tables = super().outputs_in(folder)
        return sorted(path for table in tables for path in table.parent.glob('*.nii*'))

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        rows = conversion.read_rows(anchor.with_name(self.anchor))
        names = (anchor.name, anchor.name.removesuffix('.nii.gz'))  # it may add a second ending
        row = next((row for row in rows if row.get('vol_ID') in names), {})
        labels = conversion.from_labels(anchor, VALUES, scan)
        return Segmentation(labels, None, conversion.volumes_in(row, '{side} {structure}'))


TOOL = QuickNat
