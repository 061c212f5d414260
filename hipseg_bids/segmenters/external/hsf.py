"""The Hippocampal Segmentation Factory."""

from __future__ import annotations

import json
import re
import shlex
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import nibabel as nb

from hipseg_bids.errors import DataError
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HIPPOCAMPUS, SIDE_NAMES
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch import start_hsf
from hipseg_bids.segmenters.launch.jobs import Command, ask
from hipseg_bids.segmenters.launch.launcher import Program
from hipseg_bids.segmenters.tool import Job, Tool
from hipseg_bids.versions import digest

SUBFIELDS = {1: 'DG', 2: 'CA1', 3: 'CA2', 4: 'CA3', 5: 'Sub'}
BAGGED_MODELS = 5
THICK_SLICE_RATIO = 1.5
PRINT_VERSION = 'from importlib.metadata import version; print("hsf", version("hsf"))'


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
    program = Program(modules=('onnxruntime', 'hsf.factory'))
    install = (
        'Set python to that of an environment of its own, in which you ran: '
        'pip install hsf onnxruntime'
    )
    anchor = '*_left_hippocampus_seg.nii.gz'
    mem_gb = 6.0
    writes_beside_input = True
    revision = 2

    @property
    def single_model(self) -> list[str]:
        """Give the user's flag, if any, that chooses one model over the five bagged ones."""
        return [flag for flag in self.config.flags if flag.startswith('segmentation=single')]

    @property
    def models(self) -> Path:
        usual = Path.home() / '.hsf/models' / ('single' if self.single_model else 'bagging')
        return self.config.cache or usual

    @property
    def _models_flag(self) -> str:
        return f'segmentation.models_path={json.dumps(str(self.models), ensure_ascii=False)}'

    def decisive_files(self) -> Iterable[Path]:
        return self.models.glob('*.onnx')

    @cached_property
    def version(self) -> str:
        """Give the package's version and a digest of the models, since the program is Python."""
        printed = re.search(r'^hsf (\S+)$', ask(self.launcher, ['', '-c', PRINT_VERSION]), re.M)
        package = printed[1] if printed else 'local'
        return self.config.version or f'{package}+{digest(self.decisive_files())}'

    def lacks(self) -> str | None:
        if len(list(self.decisive_files())) >= (1 if self.single_model else BAGGED_MODELS):
            return None
        command = [
            'hsf',
            'files.path=.',
            'files.pattern=none',
            *self.single_model,
            self._models_flag,
        ]
        return f'its models are missing; where there is a network, run: {shlex.join(command)}'

    def prepare(self, job: Job) -> dict[str, str]:
        shutil.copyfile(start_hsf.__file__, job.host_inputs / 'start_hsf.py')
        return {}

    def commands(self, job: Job) -> list[Command]:
        contrast = 't2' if '_T2w.' in job.scan.path.name else 't1'
        stripped = bool(job.scan.location and job.scan.location.stripped)
        provider = 'CUDA' if self.config.gpu else 'CPU'
        # Its margins are in voxels, so it has other ones for thick coronal slices.
        spacing = nb.load(job.host_outputs / self.staged_name).header.get_zooms()
        coronal = spacing[1] > THICK_SLICE_RATIO * max(spacing[0], spacing[2])
        overrides = [
            f'files.path={job.outputs}',
            f'files.pattern={job.staged.name}',
            f'roiloc=default_{"corot2" if coronal else "t2iso"}',
            f'roiloc.contrast={contrast}',
            f'roiloc.bet={str(stripped).lower()}',
            self._models_flag,
            f'hardware.engine_settings.execution_providers=[{provider}ExecutionProvider]',
        ]
        return [['python', job.inputs / 'start_hsf.py', *overrides]]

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
