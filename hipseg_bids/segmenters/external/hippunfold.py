"""HippUnfold, which reads a BIDS tree of its own."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from hipseg_bids.files import write_json
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Mount, Program
from hipseg_bids.segmenters.tool import Job, Tool

SUBFIELDS = {1: 'Sub', 2: 'CA1', 3: 'CA2', 4: 'CA3', 5: 'CA4', 6: 'DG', 7: 'SRLM', 8: 'Cyst'}
WHOLES = {HIPPOCAMPUS: (1, 2, 3, 4, 5, 6, 7)}
# Other atlases number their subfields differently.
OWN_LABELS = re.compile(
    r'(?=.*_space-cropT1w_)(?!.*_label-dentate)(?!.*_atlas-(?!multihist7|bigbrain))'
)


class HippUnfold(Tool):
    name = 'hippunfold'
    description = 'hippunfold is HippUnfold (DeKraker et al. 2022), without cysts.'
    citations = (
        'DeKraker J et al. (2022). Automated hippocampal unfolding for morphometry and subfield '
        'segmentation with HippUnfold. eLife 11:e77945.',
    )
    structures = (HIPPOCAMPUS,)
    parts = conversion.part_values(SUBFIELDS)
    trained_on = ('HCP',)
    program = Program('hippunfold', image='khanlab/hippunfold:v1.3.3')
    install = 'Get its image, or install khanlab/hippunfold.'
    anchor = '*_hemi-L_*desc-subfields*_dseg.nii.gz'
    staged_name = 'sub-scan/anat/sub-scan_T1w.nii.gz'
    mem_gb = 16.0

    @property
    def cache(self) -> Mount:
        usual = os.environ.get('HIPPUNFOLD_CACHE_DIR') or Path.home() / '.cache/hippunfold'
        return Mount(self.config.cache or Path(usual).absolute(), '/cache', writable=True)

    def lacks(self) -> str | None:
        # In later versions the model is in a folder, and templates and atlases are downloads too.
        older, newer = ('*.tar',), ('model/*', 'template/*', 'atlas/*')
        if any(all(any(self.cache.host.glob(name)) for name in each) for each in (older, newer)):
            return None
        return (
            f'what it downloads is not in {self.cache.host}; run HippUnfold once '
            'yourself where there is a network, and set cache to its HIPPUNFOLD_CACHE_DIR.'
        )

    def mounts(self) -> list[Mount]:
        return [self.cache]

    def prepare(self, job: Job) -> dict[str, str]:
        description = {'Name': 'One scan', 'BIDSVersion': '1.8.0'}
        write_json(job.host_inputs / 'dataset_description.json', description)
        return {'HIPPUNFOLD_CACHE_DIR': str(self.launcher.seen(self.cache))}

    def commands(self, job: Job) -> list[Command]:
        level: Command = [job.inputs, job.outputs / 'results', 'participant', '--modality', 'T1w']
        return [['hippunfold', *level, '--cores', job.threads, *['--use_gpu'] * self.config.gpu]]

    def outputs_in(self, folder: Path) -> list[Path]:
        found = [path for path in super().outputs_in(folder) if OWN_LABELS.match(path.name)]
        return [path for path in found if 'work' not in path.relative_to(folder).parts]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        paths = {hemi: anchor.name.replace('_hemi-L_', f'_hemi-{hemi}_') for hemi in HEMIS}
        sides = {
            hemi: conversion.read_placed(anchor.with_name(name), scan)
            for hemi, name in paths.items()
        }
        result = conversion.from_subdivisions(sides, SUBFIELDS, WHOLES, scan, anchor.name)
        # Its table counts the same voxels as we do.
        reported = dict(result.part_mm3)
        for hemi in HEMIS:
            sizes = (reported[hemi, SUBFIELDS[value]] for value in WHOLES[HIPPOCAMPUS])
            reported[hemi, HIPPOCAMPUS] = sum(sizes)
        return replace(result, reported_mm3=reported)


TOOL = HippUnfold
