"""The Hippocampal Segmentation Factory."""

from __future__ import annotations

import json
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HIPPOCAMPUS, SIDE_NAMES
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool

SUBFIELDS = {1: 'DG', 2: 'CA1', 3: 'CA2', 4: 'CA3', 5: 'Sub'}
MODELS = 5
# The hsf command asks PyPI for its newest version, and fails offline.
START = 'from hsf.factory import main; main()'


class Hsf(Tool):
    name = 'hsf'
    description = 'hsf is the Hippocampal Segmentation Factory (Poiret et al. 2023).'
    citations = (
        'Poiret C et al. (2023). A fast and robust hippocampal subfields segmentation: HSF '
        'revealing lifespan volumetric dynamics. Front Neuroinform 17:1130845.',
    )
    contrasts = ('T1w', 'T2w')
    structures = (HIPPOCAMPUS,)
    parts = conversion.part_values(SUBFIELDS)
    trained_on = ('MNI-HISUB25',)
    program = Program(modules=('hsf',))
    install = 'Run pip install "hsf[cpu]" in an environment of its own, and set python to it.'
    anchor = '*_left_hippocampus_seg.nii.gz'
    mem_gb = 6.0
    writes_beside_input = True

    @property
    def models(self) -> Path:
        return self.config.cache or Path.home() / '.hsf/models/bagging'

    def lacks(self) -> str | None:
        if len(list(self.models.glob('*.onnx'))) >= MODELS:
            return None
        return (
            f'its {MODELS} models are not in {self.models}; run hsf once where there is a network.'
        )

    def commands(self, job: Job) -> list[Command]:
        contrast = 't2' if '_T2w.' in job.scan.path.name else 't1'
        stripped = bool(job.scan.location and job.scan.location.stripped)
        provider = 'CUDA' if self.config.gpu else 'CPU'
        overrides = [
            f'files.path={job.outputs}',
            f'files.pattern={job.staged.name}',
            'roiloc=default_t2iso',
            f'roiloc.contrast={contrast}',
            f'roiloc.bet={str(stripped).lower()}',
            f'segmentation.models_path={json.dumps(str(self.models), ensure_ascii=False)}',
            f'hardware.engine_settings.execution_providers=[{provider}ExecutionProvider]',
        ]
        return [['python', '-c', START, *overrides]]

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        stem = anchor.name.removesuffix('_left_hippocampus_seg.nii.gz')
        sides = {
            hemi: conversion.read_placed(
                anchor.with_name(f'{stem}_{side}_hippocampus_seg.nii.gz'), scan
            )
            for hemi, side in SIDE_NAMES.items()
        }
        # Its other modes merge subfields and renumber the rest.
        if any(side.data.size and side.data.max() != max(SUBFIELDS) for side in sides.values()):
            raise DataError(f'{anchor.name} lacks the subiculum; was it made with ca_mode=1/2/3?')
        wholes = {HIPPOCAMPUS: tuple(SUBFIELDS)}
        return conversion.from_subdivisions(sides, SUBFIELDS, wholes, scan, anchor.name)


TOOL = Hsf
