"""From parsed flags to checked :class:`~hipseg_bids.settings.Settings`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

from hipseg_bids.cli.allocation import allotted_cpus, allotted_memory_gb
from hipseg_bids.errors import MissingInputError, UsageError
from hipseg_bids.settings import DEFAULT_SEGMENTERS, DEFAULTS_BY_CONTRAST, Settings

TISSUE_OPTIONS = ('tissue_models', 'tissue_engine', 'artery_atlas', 'nuclei_atlas')


def resolve_settings(arguments: argparse.Namespace) -> Settings:
    output_dir = arguments.output_dir.resolve()
    settings = Settings(
        bids_dir=arguments.bids_dir.resolve(),
        output_dir=output_dir,
        work_dir=(arguments.work_dir or output_dir / '.work').resolve(),
        participant_labels=_names(arguments.participant_label, 'sub-'),
        session_labels=_names(arguments.session_label, 'ses-'),
        bids_filter_file=arguments.bids_filter_file,
        contrast=arguments.contrast,
        segmenters=_names(arguments.segmenters) or DEFAULTS_BY_CONTRAST[arguments.contrast],
        segmenter_config=arguments.segmenter_config,
        adapted=tuple(_named_folder('--adapted', text) for text in arguments.adapted),
        derivatives=tuple(_named_folder('--derivatives', text) for text in arguments.derivatives),
        exclude_from_scoring=_names_if_given(arguments.exclude_from_scoring),
        consensus_methods=_names_if_given(arguments.consensus_methods),
        consensus_threshold=arguments.consensus_threshold,
        reference=arguments.reference and arguments.reference.resolve(),
        reference_labels=arguments.reference_labels and tuple(arguments.reference_labels),
        lesion_masks=arguments.lesion_masks and arguments.lesion_masks.resolve(),
        output_spaces=_names(arguments.output_spaces),
        samples=_samples(arguments.sample),
        tissue=arguments.tissue or any(getattr(arguments, name) for name in TISSUE_OPTIONS),
        tissue_models=arguments.tissue_models or Settings.tissue_models,
        tissue_engine=arguments.tissue_engine or Settings.tissue_engine,
        artery_atlas=arguments.artery_atlas and arguments.artery_atlas.absolute(),
        nuclei_atlas=arguments.nuclei_atlas and arguments.nuclei_atlas.absolute(),
        shape=arguments.shape,
        retest=arguments.retest,
        session_order=tuple(f'ses-{each}' for each in _names(arguments.session_order, 'ses-')),
        template=arguments.template,
        reports=not arguments.no_reports,
        nprocs=arguments.nprocs or allotted_cpus(),
        omp_nthreads=arguments.omp_nthreads,
        mem_gb=arguments.mem_gb or allotted_memory_gb(),
        plugin_file=arguments.use_plugin,
        group_column=arguments.group_column,
        covariates=None
        if arguments.covariates is None
        else tuple(dict.fromkeys(arguments.covariates)),
        controls=arguments.controls and _pair('--controls', arguments.controls, 'COL=VALUE'),
        categorical=tuple(arguments.categorical),
        continuous=tuple(arguments.continuous),
        mixed_model=arguments.mixed_model,
        models=_models(arguments.model),
        compare=_method_pairs(arguments.compare),
        exclude=arguments.exclude,
        trace_sample=arguments.trace_sample,
        match_on=arguments.match_on,
        seed=arguments.seed,
    )
    if not settings.bids_dir.is_dir():
        raise MissingInputError(f'{settings.bids_dir} is not a folder')
    if arguments.analysis_level == 'participant':
        _check_inputs(settings)
    elif settings.participant_labels or settings.session_labels:
        raise UsageError('the group level takes every scan in the output folder; use --exclude')
    return settings


def _names(typed: Iterable[str], prefix: str = '') -> tuple[str, ...]:
    """Take names as lists in files give them too: with line endings, or joined by commas."""
    texts = list(typed)
    names = [
        name.removeprefix(prefix) for text in texts for name in text.replace(',', ' ').split()
    ]
    if texts and not names:
        raise UsageError(f'an empty name was given: {texts}')
    return tuple(dict.fromkeys(names))


def _names_if_given(typed: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if typed is None else _names(typed)


def _named_folder(flag: str, text: str) -> tuple[str, Path]:
    name, _, folder = text.partition('=')
    if not folder:
        raise UsageError(f'{flag} takes NAME=DIR, a name and its folder, not {text!r}')
    return name, Path(folder).expanduser().resolve()


def _samples(typed: Iterable[str]) -> tuple[tuple[str, Path], ...]:
    samples = tuple(dict.fromkeys(_named_folder('--sample', text) for text in typed))
    for name, _ in samples:
        if not re.fullmatch(r'[A-Za-z][\w-]{0,39}', name, re.ASCII):
            raise UsageError(
                '--sample takes a NAME of up to 40 letters, digits, _ and -, that starts with a '
                f'letter, not {name!r}'
            )
    if len({name.lower() for name, _ in samples}) < len(samples):
        raise UsageError('each --sample needs a name of its own')
    return samples


def _pair(flag: str, text: str, form: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition('='))
    if not name or not value:
        raise UsageError(f'{flag} takes {form}, in quotes if it holds spaces, not {text!r}')
    return name, value


def _models(typed: Iterable[str]) -> tuple[tuple[str, str], ...]:
    models = tuple(_pair('--model', text, 'NAME=FORMULA') for text in typed)
    if len(dict(models)) < len(models):
        raise UsageError('each --model needs a name of its own')
    return models


def _method_pairs(typed: Iterable[list[str]]) -> tuple[tuple[str, str], ...]:
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for names in map(_names, typed):
        if len(names) != 2:
            raise UsageError('--compare takes the names of two different methods')
        pairs.setdefault(frozenset(names), names)
    return tuple(pairs.values())


def _check_inputs(settings: Settings) -> None:
    named = [*settings.adapted, *settings.derivatives]
    imported = dict(named)
    methods = [*settings.segmenters, *(name for name, _ in named)]
    if twice := [
        name for name in imported if methods.count(name) > 1 or name in DEFAULT_SEGMENTERS
    ]:
        raise UsageError(f'{twice[0]} would name two methods; choose another NAME')
    for folder in settings.bids_dir, *settings.input_folders:
        if not folder.is_dir():
            raise MissingInputError(f'{folder} is not a folder')
        for written in settings.output_dir, settings.work_dir:
            check_apart(written, folder, is_dataset=folder == settings.bids_dir)
    if settings.reference_labels and not settings.reference:
        raise UsageError('--reference-labels needs --reference DIR')
    if settings.tissue and settings.contrast != 'T1w':
        raise UsageError('--tissue starts from the T1w and adds the T2w itself; drop --contrast')
    if settings.template is not None and not settings.template.isalnum():
        raise UsageError(f'a template is named by letters and digits, not {settings.template!r}')
    if absent := [name for name in settings.consensus_methods or () if name not in methods]:
        raise UsageError(f'--consensus-methods names {absent}, which this command does not run')


def check_apart(written: Path, given: Path, *, is_dataset: bool) -> None:
    set_aside = is_dataset and given / 'derivatives' in written.parents
    if written.is_relative_to(given) and not set_aside:
        raise UsageError(
            f'{written} is inside the input {given}, which is never written to; '
            'choose a folder outside it, or a new one under BIDS_DIR/derivatives'
        )
