"""HippUnfold, which reads a BIDS tree of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hipseg_bids.files import write_json
from hipseg_bids.imaging.halfway import register_heads
from hipseg_bids.imaging.locating import locate
from hipseg_bids.imaging.reading import read_scan
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters import conversion
from hipseg_bids.segmenters.launch.jobs import Command, ask
from hipseg_bids.segmenters.launch.launcher import Mount, Program
from hipseg_bids.segmenters.layouts import entity, release_in
from hipseg_bids.segmenters.tool import Job, Tool

SUBFIELDS = {1: 'Sub', 2: 'CA1', 3: 'CA2', 4: 'CA3', 5: 'CA4', 6: 'DG', 7: 'SRLM', 8: 'Cyst'}
WHOLES = {HIPPOCAMPUS: (1, 2, 3, 4, 5, 6, 7)}
# These number their subfields as above, and the best comes first. Version 1.3 calls multihist7
# histologyReference2023, and 1.0 has only bigbrain, which it does not name.
ATLASES = ('multihist7', 'histologyReference2023', 'bigbrain', None)
SPACES = ('cropT1w', 'T1w', 'cropT2w', 'T2w')
T1W_MODEL = 'trained_model.3d_fullres.Task101_hcp1200_T1w.nnUNetTrainerV2.model_best'
TEMPLATES = ('template/CITI168/*', 'template/upenn/*')
# What a run needs in the cache, from each version on.
DOWNLOADS = {
    (2,): (f'model/{T1W_MODEL}/*', *TEMPLATES, 'atlases/tpl-multihist7/*'),
    (1, 5): (f'model/{T1W_MODEL}.tar', *TEMPLATES, 'atlas/multihist7/*'),
    (): (f'{T1W_MODEL}.tar',),
}
# With these flags it needs other downloads, which only it can name.
OTHER_DOWNLOADS = re.compile(r'--(force.nnunet.model|atlas|(inject.|use.)?template)')
FILLS_CACHE = re.compile(r'download_|unpack_nnunet_model|cp_atlas_(surf|metric)_gii')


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
    program = Program(
        'hippunfold', image='khanlab/hippunfold:v1.3.3', activator='/app/entrypoint.sh'
    )
    install = 'Get its image, or install HippUnfold 2 with conda as its manual says.'
    anchor = '*_hemi-?_*desc-subfields*_dseg.nii.gz'
    staged_name = 'sub-scan/anat/sub-scan_T1w.nii.gz'
    mem_gb = 16.0
    revision = 2

    @property
    def release(self) -> tuple[int, ...] | None:
        """Give the version if it can be known; its own --version calls 2.0 a 1.5."""
        if self.launcher.activator:
            return (2,)
        return release_in(self.config.version or self.launcher.image)

    @property
    def cache(self) -> Mount | None:
        """Give the folder of its downloads. Images up to 1.3.0 hold their own, and need none."""
        release = self.release
        if self.launcher.image and release and (release < (1, 3) or release == (1, 3, 0)):
            return None
        caches = os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache'
        usual = os.environ.get('HIPPUNFOLD_CACHE_DIR') or Path(caches, 'hippunfold')
        return Mount(self.config.cache or Path(usual).absolute(), '/cache', writable=True)

    def decisive_files(self) -> Iterable[Path]:
        environment = Path(self.launcher.local[0]).resolve().parents[1]
        return environment.glob('lib/python*/site-packages/hippunfold/config/snakebids.yml')

    def lacks(self) -> str | None:
        if self.cache is None:
            return None
        folder = self.cache.host
        if folder.is_dir() and any(map(OTHER_DOWNLOADS.match, self.config.flags)):
            return None
        layouts = list(DOWNLOADS.values())
        if release := self.release:
            layouts = [next(names for first, names in DOWNLOADS.items() if release >= first)]
        gaps = ([name for name in names if not any(folder.glob(name))] for names in layouts)
        if not (absent := min(gaps, key=len)):
            return None
        return (
            f'{folder} lacks {", ".join(name.removesuffix("/*") for name in absent)}. Run this '
            'version of HippUnfold once on a T1w where there is a network, and set cache to its '
            'HIPPUNFOLD_CACHE_DIR.'
        )

    def mounts(self) -> list[Mount]:
        return [self.cache] if self.cache else []

    def prepare(self, job: Job) -> dict[str, str]:
        description = {'Name': 'One scan', 'BIDSVersion': '1.8.0'}
        write_json(job.host_inputs / 'dataset_description.json', description)
        return self._cache_variable()

    def _cache_variable(self) -> dict[str, str]:
        return {'HIPPUNFOLD_CACHE_DIR': str(self.launcher.seen(self.cache))} if self.cache else {}

    def commands(self, job: Job) -> list[Command]:
        level: Command = [job.inputs, job.outputs / 'results', 'participant', '--modality', 'T1w']
        command: Command = ['hippunfold', *level, '--cores', job.threads]
        return [[*command, *self._offline_flags(job, command), *['--use_gpu'] * self.config.gpu]]

    def _offline_flags(self, job: Job, command: Command) -> list[str]:
        """Allow version 2 only the rules that leave its cache alone.

        Even with a full cache it would ask the network whether its downloads still exist, and
        would delete templates that are older than its own code, to download them again.
        """
        if self.release and self.release < (2,):
            return []
        mounts = [Mount(job.host_inputs, str(job.inputs)), *self.mounts()]
        listed = ask(
            self.launcher,
            [*command, '--list-rules', *self.config.flags],
            mounts,
            self._cache_variable(),
        )
        rules = re.findall(r'^([a-z]\w*)(?: \(|$)', listed, re.MULTILINE)
        if 'download_surf_template_atlas' not in rules:
            return []
        return ['--allowed-rules', *(rule for rule in rules if not FILLS_CACHE.match(rule))]

    def outputs_in(self, folder: Path) -> list[Path]:
        return [
            path
            for path in super().outputs_in(folder)
            if entity(path, 'space') in SPACES
            and entity(path, 'atlas') in ATLASES
            and entity(path, 'label') != 'dentate'
            and 'work' not in path.relative_to(folder).parts
        ]

    def preferred(self, anchors: list[Path], contrast: str) -> list[Path]:
        def rank(path: Path) -> tuple[bool, int, int, str]:
            space, atlas = str(entity(path, 'space')), entity(path, 'atlas')
            return contrast not in space, ATLASES.index(atlas), SPACES.index(space), path.name

        best: dict[Path, Path] = {}
        for path in sorted(anchors, key=rank):
            best.setdefault(_scan_prefix(path), path)
        return sorted(best.values())

    def read(self, anchor: Path, scan: Scan) -> Segmentation:
        paths = {
            hemi: anchor.with_name(re.sub('_hemi-._', f'_hemi-{hemi}_', anchor.name))
            for hemi in HEMIS
        }
        xfm = _to_scan_xfm(anchor, scan)
        sides = {
            hemi: conversion.read_placed(path, scan, xfm)
            for hemi, path in paths.items()
            if os.path.lexists(path)  # --hemi runs one side alone
        }
        result = conversion.from_subdivisions(sides, SUBFIELDS, WHOLES, scan, anchor.name)
        # Its table counts the same voxels as we do.
        reported = dict(result.part_mm3)
        for hemi in sides:
            sizes = (reported[hemi, SUBFIELDS[value]] for value in WHOLES[HIPPOCAMPUS])
            reported[hemi, HIPPOCAMPUS] = sum(sizes)
        return replace(result, reported_mm3=reported)


def _scan_prefix(anchor: Path) -> Path:
    return anchor.with_name(anchor.name.partition('_hemi-')[0])


def _to_scan_xfm(anchor: Path, scan: Scan) -> np.ndarray | None:
    """Register a result from the other contrast to the scan, since heads move between the two."""
    contrast = str(entity(anchor, 'space')).removeprefix('crop')
    source = Path(f'{_scan_prefix(anchor)}_desc-preproc_{contrast}.nii.gz')
    if f'_{contrast}.' in scan.path.name or not source.is_file() or scan.location is None:
        return None
    other = read_scan(source)
    return register_heads((other, read_scan(scan.path)), (locate(other), scan.location)).xfm


TOOL = HippUnfold
