"""The methods text, which says what a scan's graph does."""

from __future__ import annotations

from typing import Any, NamedTuple

import nipype
from niworkflows.engine.workflows import LiterateWorkflow

from hipseg_bids import __version__
from hipseg_bids.measures.consensus import MARGIN_MM, MIN_RATERS
from hipseg_bids.measures.evidence import choose_headline
from hipseg_bids.settings import Settings

NIPYPE = (
    'Gorgolewski K et al. (2011). Nipype: a flexible, lightweight and extensible neuroimaging '
    'data processing framework in Python. Front Neuroinform 5:13.'
)
STAPLE = (
    'Warfield SK, Zou KH, Wells WM (2004). Simultaneous truth and performance level estimation '
    '(STAPLE). IEEE Trans Med Imaging 23:903-921.'
)
UNIFIED = 'Ashburner J, Friston KJ (2005). Unified segmentation. NeuroImage 26:839-851.'


class Extras(NamedTuple):
    tissue_engine: str | None
    retest: str | None


def describe(
    workflow: LiterateWorkflow,
    methods: dict[str, Any],
    unscored: list[str],
    traced: bool,
    extras: Extras,
    settings: Settings,
) -> tuple[str, ...]:
    """Give ``workflow`` its description, and return the works that this cites."""
    citations = [NIPYPE, *(work for method in methods.values() for work in method['Citations'])]
    sentences = [
        f'{settings.contrast} scans were processed with hipseg_bids {__version__}, which is '
        f'built on Nipype {nipype.__version__} (Gorgolewski et al. 2011). A network aligned each '
        'scan to the ICBM 2009a template and, for whole heads, estimated intracranial volume.',
        *(method['Description'] for method in methods.values()),
    ]
    raters = settings.consensus_methods or [name for name in methods if name not in unscored]
    if len(raters) >= MIN_RATERS:
        citations.append(STAPLE)
        sentences.append(
            f'The masks of {", ".join(raters[:-1])} and {raters[-1]} were fused for each side and '
            'structure with STAPLE (Warfield et al. 2004), within their bounding box plus '
            f'{MARGIN_MM:g} mm, at a probability threshold of {settings.consensus_threshold:g}.'
        )
    if traced:
        sentences.append(
            'Masks were compared with manual labels by overlap and surface distance, and their '
            f'errors were carried non-linearly to {settings.template}.'
        )
        if unscored:
            sentences.append(f'Not scored, as trained on these data: {", ".join(unscored)}.')
    if extras.tissue_engine:
        citations.append(UNIFIED)
        engine = 'SPM12' if extras.tissue_engine == 'spm12' else "hipseg_bids's own implementation"
        sentences.append(
            'Grey matter, white matter and CSF were found by unified segmentation (Ashburner and '
            f'Friston 2005) in {engine}, with two Gaussians each, from the T1w and, where one '
            'was usable, the rigidly registered T2w.'
        )
    if extras.retest:
        sentences.append(
            "Repeat scans were registered rigidly to each person's first, and their labels were "
            'carried over by nearest neighbour.'
        )
    workflow.__desc__ = ' '.join(sentences)
    workflow.__postdesc__ = (
        f" Each side of {choose_headline(list(methods))}'s mask was flagged automatically as "
        'pass, check or fail.'
    )
    return tuple(dict.fromkeys(citations))
