"""Everything that one run was asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

CONTRASTS = ('T1w', 'T2w', 'FLAIR')  # in the order in which the group analyses prefer them
DEFAULT_SEGMENTERS = ('hipnet', 'synth', 'atlas')
DEFAULTS_BY_CONTRAST = {'T1w': DEFAULT_SEGMENTERS, 'T2w': ('synth',), 'FLAIR': ('synth',)}
DEFAULT_TEMPLATE = 'MNI152NLin2009aSym'
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Settings:
    bids_dir: Path
    output_dir: Path
    work_dir: Path
    participant_labels: tuple[str, ...] = ()
    session_labels: tuple[str, ...] = ()
    bids_filter_file: Path | None = None
    contrast: str = 'T1w'
    segmenters: tuple[str, ...] = DEFAULT_SEGMENTERS
    segmenter_config: Path | None = None
    adapted: tuple[tuple[str, Path], ...] = ()
    derivatives: tuple[tuple[str, Path], ...] = ()
    # For these four, None keeps what an earlier run was given.
    exclude_from_scoring: tuple[str, ...] | None = None
    consensus_methods: tuple[str, ...] | None = None  # empty means every segmenter
    consensus_threshold: float | None = None
    template: str | None = None
    reference: Path | None = None
    reference_labels: tuple[int, int] | None = None
    lesion_masks: Path | None = None
    output_spaces: tuple[str, ...] = ()  # in fMRIPrep's spelling
    samples: tuple[tuple[str, Path], ...] = ()  # each name, and its folder of maps
    tissue: bool = False
    tissue_models: str = 'default'
    tissue_engine: str = 'builtin'
    artery_atlas: Path | None = None
    nuclei_atlas: Path | None = None
    shape: bool = False
    retest: str | None = None
    session_order: tuple[str, ...] = ()  # labels with ses-, the earliest first
    reports: bool = True
    nprocs: int = 1
    omp_nthreads: int | None = None  # None shares the processors among the scans
    mem_gb: float = 4.0
    plugin_file: Path | None = None
    # For the group level.
    group_column: str | None = None
    covariates: tuple[str, ...] | None = None  # None takes age and sex where they are given
    controls: tuple[str, str] | None = None  # a column, and its level that is the reference
    categorical: tuple[str, ...] = ()
    continuous: tuple[str, ...] = ()
    mixed_model: str | None = None
    models: tuple[tuple[str, str], ...] = ()  # each one's name and formula
    compare: tuple[tuple[str, str], ...] = ()  # pairs of methods
    exclude: Path | None = None
    trace_sample: int | None = None
    match_on: str | None = None
    seed: int = 0

    @property
    def input_folders(self) -> list[Path]:
        """List the folders, besides ``bids_dir``, that results are made from."""
        named = (folder for _, folder in (*self.derivatives, *self.samples))
        return list(filter(None, (self.reference, self.lesion_masks, *named)))
