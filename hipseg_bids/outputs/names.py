"""The names of the files that are derived from a scan, relative to the output folder."""

from __future__ import annotations

import re
from pathlib import PurePath

from hipseg_bids.inputs.sources import Source
from hipseg_bids.settings import CONTRASTS

RECORD_ENDING = '_measures.json'
# These come last in a name, in BIDS's order.
LAST_ENTITIES = ('hemi', 'space', 'atlas', 'seg', 'scale', 'res', 'den', 'label', 'desc')


def derivative_name(source: Source, ending: str, desc: str = '', **entities: str) -> str:
    """Name a file beside a scan's masks.

    Parameters
    ----------
    source
        The scan, whose entities are kept.
    ending
        The suffix and extension.
    desc
        What follows the scan's own ``desc``, and its contrast if that is not T1w.
    **entities
        Further entities, which replace the scan's own of the same key.

    Examples
    --------
    >>> source = Source.at(None, 'sub-1/anat/sub-1_run-2_desc-preproc_T2w.nii')
    >>> derivative_name(source, 'dseg.nii.gz', 'parts', seg='synth')
    'sub-1/anat/sub-1_run-2_seg-synth_desc-preprocT2wparts_dseg.nii.gz'
    """
    name = _with_entities(source, contrast_desc(source.contrast, desc), entities)
    return str(source.relative.with_name(f'{name}_{ending}'))


def figure_name(source: Source, desc: str, extension: str = 'svg') -> str:
    """Name one of a scan's figures."""
    name = _with_entities(source, desc, {})
    return f'{source.participant_id}/figures/{name}_{source.contrast}.{extension}'


def lookup_name(method: str, contrast: str, desc: str) -> str:
    """Name the table that says what the values in a method's images of ``desc`` stand for."""
    return f'seg-{method}_desc-{contrast_desc(contrast, desc)}_dseg.tsv'


def record_name(source: Source) -> str:
    """Name a scan's record."""
    desc = contrast_desc(source.contrast)
    name = f'{source.name}_desc-{desc}' if desc else source.name
    return str(source.relative.with_name(name + RECORD_ENDING))


def scan_of_record(path: PurePath) -> str:
    """Give the name of a record's scan without reading it."""
    others = '|'.join(CONTRASTS[1:])
    return re.sub(rf'(_desc-({others}))?{RECORD_ENDING}$', '', path.name)


def log_name(source: Source, label: str) -> str:
    """Name the log of an outside program's run on a scan, without its extension."""
    return f'{source.participant_id}/logs/{plain_name(source)}_{label}'


def plain_name(source: Source) -> str:
    """Give a scan's name in characters that every outside program accepts."""
    return re.sub(r'[^A-Za-z0-9_-]', '-', source.name)


def contrast_desc(contrast: str, desc: str = '') -> str:
    """Put the contrast before ``desc``, unless it is T1w."""
    return desc if contrast == 'T1w' else contrast + desc


def _with_entities(source: Source, desc: str, added: dict[str, str]) -> str:
    values = source.entities | added | {'desc': source.entities.get('desc', '') + desc}
    own = [part for part in source.name.split('_') if part.partition('-')[0] not in LAST_ENTITIES]
    return '_'.join([*own, *(f'{key}-{values[key]}' for key in LAST_ENTITIES if values.get(key))])
