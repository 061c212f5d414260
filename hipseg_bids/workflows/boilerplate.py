"""The methods text, which says how a scan's results were made."""

from __future__ import annotations

from collections.abc import Sequence

import nipype

from hipseg_bids import __version__
from hipseg_bids.errors import in_words
from hipseg_bids.extras import extras_named
from hipseg_bids.labels import MANUAL
from hipseg_bids.measures.consensus import MARGIN_MM
from hipseg_bids.outputs.record import Record

NIPYPE = (
    'Gorgolewski K et al. (2011). Nipype: a flexible, lightweight and extensible neuroimaging '
    'data processing framework in Python. Front Neuroinform 5:13.'
)
STAPLE = (
    'Warfield SK, Zou KH, Wells WM (2004). Simultaneous truth and performance level estimation '
    '(STAPLE). IEEE Trans Med Imaging 23:903-921.'
)
PROTOCOL = (
    "The built-in methods learnt from labels that imitate Neuromorphometrics' tracing protocol, "
    'which favours them against labels of that protocol and counts against them otherwise.'
)


def opening(contrast: str) -> str:
    """Give the first sentences, which hold whatever methods run."""
    return (
        f'{contrast} scans were processed with hipseg_bids {__version__}, which is built on '
        f'Nipype {nipype.__version__} (Gorgolewski et al. 2011). A network aligned each scan to '
        'the ICBM 2009a template and, for whole heads, estimated intracranial volume.'
    )


def describe(record: Record, first: str, unscored: Sequence[str]) -> tuple[str, list[str]]:
    """Write the methods text of a record, and list the works that it cites.

    Parameters
    ----------
    record
        A record whose results are complete.
    first
        The text that the scan's graph gives of itself.
    unscored
        The methods that were not compared with manual labels.
    """
    sentences, citations = [first], [NIPYPE]
    for description in filter(None, (entry.description for entry in record.methods.values())):
        sentences.append(description.text)
        citations += description.citations
    if raters := record.raters:
        citations.append(STAPLE)
        sentences.append(
            f'The masks of {in_words(raters)} were fused for each side and '
            'structure with STAPLE (Warfield et al. 2004), within their bounding box plus '
            f'{MARGIN_MM:g} mm, at a probability threshold of '
            f'{record.scoring.consensus_threshold:g}.'
        )
    if MANUAL in record.methods:
        if unscored:
            sentences.append(f'Not scored, as trained on these data: {", ".join(unscored)}.')
        sentences.append('Masks were compared with manual labels by overlap and surface distance.')
        if record.methods.keys() & {'hipnet', 'synth', 'atlas'}:
            sentences.append(PROTOCOL)
    for extra in extras_named(record.extras):
        if content := extra.content_of(record):
            text, works = extra.methods_text(content)
            sentences.append(text)
            citations += works
    sentences.append(
        f"Each side of {record.best_method}'s mask was flagged automatically as pass, "
        'check or fail.'
    )
    return ' '.join(filter(None, dict.fromkeys(sentences))), list(dict.fromkeys(citations))
