"""FreeSurfer's hippocampal subfields and amygdala nuclei, from a finished recon-all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import AMYGDALA, HEMIS, HIPPOCAMPUS, Region
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion, freesurfer_files
from hipseg_bids.segmenters.launch.config import ToolConfig
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.tool import Job, Tool

FISSURE = 215
PAIRS = ('presubiculum', 'subiculum', 'CA1', 'CA3', 'CA4', 'GC-ML-DG', 'molecular_layer_HP')
SUBFIELDS = {
    203: 'parasubiculum',
    211: 'HATA',
    212: 'fimbria',
    FISSURE: 'hippocampal-fissure',
    226: 'Hippocampal_tail',
    **dict(enumerate((f'{name}-{end}' for name in PAIRS for end in ('head', 'body')), 233)),
}
NUCLEI = {
    7001: 'Lateral-nucleus',
    7003: 'Basal-nucleus',
    7005: 'Central-nucleus',
    7006: 'Medial-nucleus',
    7007: 'Cortical-nucleus',
    7008: 'Accessory-Basal-nucleus',
    7009: 'Corticoamygdaloid-transition',
    7010: 'Anterior-amygdaloid-area-AAA',
    7015: 'Paralaminar-nucleus',
}
WHOLES = {HIPPOCAMPUS: tuple(set(SUBFIELDS) - {FISSURE}), AMYGDALA: tuple(NUCLEI)}
OUR_NAMES = {
    'Whole_hippocampus': HIPPOCAMPUS,
    'Whole_amygdala': AMYGDALA,
    'Corticoamygdaloid-transitio': NUCLEI[7009],  # cut short in FreeSurfer's files
}
# The finest labels from the T1w alone, as the scripts or segment_subregions name them.
LABELS_NAME = re.compile(r'lh\.hippoAmygLabels((-T1)?(\.long)?(\.v\d+)?)\.mgz')


class FsSubfields(Tool):
    name = 'fssubfields'
    description = (
        "fssubfields is FreeSurfer's segmentation of hippocampal subfields (Iglesias et al. 2015) "
        'and amygdala nuclei (Saygin et al. 2017), without the fissure.'
    )
    citations: tuple[str, ...] = (
        'Iglesias JE et al. (2015). A computational atlas of the hippocampal formation using ex '
        'vivo, ultra-high resolution MRI. NeuroImage 115:117-137.',
        'Saygin ZM et al. (2017). High-resolution magnetic resonance imaging reveals nuclei of '
        'the human amygdala. NeuroImage 155:370-382.',
    )
    parts = conversion.part_values(SUBFIELDS | NUCLEI)
    descends_from: tuple[str, ...] = ('freesurfer',)
    program = replace(freesurfer_files.FREESURFER, command='segment_subregions')
    install = (
        f'{freesurfer_files.INSTALL} For 7.0 to 7.2, set scripts = true and add MATLAB Runtime.'
    )
    anchor = 'mri/lh.hippoAmygLabels*.mgz'
    mem_gb = 8.0
    requires = 'freesurfer'
    script = 'segmentHA_T1.sh'

    def __init__(self, configs: Mapping[str, ToolConfig]) -> None:
        super().__init__(configs)
        self.config = freesurfer_files.sharing_install(self.config, configs.get('freesurfer'))
        if self.config.scripts:
            self.program = replace(self.program, command=self.script)

    def decisive_files(self) -> Iterable[Path]:
        return [freesurfer_files.install_stamp(self.config)]

    def lacks(self) -> str | None:
        return None if freesurfer_files.find_license(self.config) else freesurfer_files.NO_LICENSE

    def check_earlier(self, folder: Path) -> None:
        if freesurfer_files.longitudinal_among([folder]):
            raise DataError(f'it needs a cross-sectional result, but {folder.name} is not one')

    def prepare(self, job: Job) -> dict[str, str]:
        # A reused folder may hold earlier subfields, which must not pass for this run's.
        for pattern in '*/mri/?h.hippo*', '*/mri/?h.amygNuc*':
            for outdated in job.host_outputs.glob(pattern):
                outdated.unlink()
        return freesurfer_files.licensed(job, self.config)

    def commands(self, job: Job) -> list[Command]:
        return [self.subregions(job, '--cross', job.subjects[0])]

    def subregions(self, job: Job, flag: str, subject: str) -> Command:
        if self.config.scripts:
            return [self.script, subject, job.outputs]
        place: Command = [flag, subject, '--sd', job.outputs]
        return ['segment_subregions', 'hippo-amygdala', *place, '--threads', job.threads]

    def outputs_in(self, folder: Path) -> list[Path]:
        found = [path for path in super().outputs_in(folder) if LABELS_NAME.fullmatch(path.name)]
        return [path for path in found if not freesurfer_files.is_template(path.parents[1])]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        subject, tag = anchor.parents[1], LABELS_NAME.sub(r'\1', anchor.name)
        xfm, sides = freesurfer_files.to_scan_xfm(subject), {}
        reported: dict[Region, float] = {}
        for hemi in HEMIS:
            prefix = f'{hemi.lower()}h'
            path = anchor.with_name(f'{prefix}.hippoAmygLabels{tag}.mgz')
            sides[hemi] = conversion.read_placed(path, scan, xfm)
            for table in 'hippoSfVolumes', 'amygNucVolumes':
                figures = _read_volumes(anchor.with_name(f'{prefix}.{table}{tag}.txt'))
                reported |= {(hemi, name): volume for name, volume in figures.items()}
        result = conversion.from_subdivisions(sides, SUBFIELDS | NUCLEI, WHOLES, scan, anchor.name)
        return replace(
            result, reported_mm3=reported, version=freesurfer_files.build_stamp(subject)
        )


def _read_volumes(path: Path) -> dict[str, float]:
    text = path.read_text(errors='replace') if path.is_file() else ''
    pairs = re.findall(r'^(\S+)[ \t]+(\d+\.?\d*)\s*$', text, re.MULTILINE)
    return {OUR_NAMES.get(name, name): float(volume) for name, volume in pairs}


TOOL = FsSubfields
