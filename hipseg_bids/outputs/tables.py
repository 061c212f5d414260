"""A table whose rows come from the scans' records."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import get_args, get_type_hints

from hipseg_bids.measures.rows import (
    ImageQualityRow,
    MetricRow,
    QualityRow,
    RaterRow,
    Row,
    VolumeRow,
)

KEY_MEANINGS = {
    'participant_id': 'The person, with sub-.',
    'session_id': 'The session, with ses-.',
    'scan': "The input's name without suffix and extension.",
    'contrast': 'The contrast that was segmented, such as T1w.',
}
FORMATS = {str: 'string', float: 'number', int: 'integer', bool: 'boolean'}  # BIDS's names


@dataclass(frozen=True)
class RowTable:
    """The file ``group/<name>.tsv``: a scan's keys, then the described fields of ``row_type``."""

    name: str
    row_type: type[Row]
    keys: tuple[str, ...] = ('participant_id', 'session_id', 'scan')
    contrast_after: str | None = None  # the field that the column contrast follows, if it has one

    @cached_property
    def meanings(self) -> dict[str, str]:
        """Give what each column means, in the table's order."""
        hints = get_type_hints(self.row_type, include_extras=True)
        meanings = {key: KEY_MEANINGS[key] for key in self.keys}
        for name in self.row_type.__struct_fields__:
            for meta in getattr(hints[name], '__metadata__', ()):
                meanings[name] = meta.description
            if name == self.contrast_after:
                meanings['contrast'] = KEY_MEANINGS['contrast']
        return meanings

    @cached_property
    def formats(self) -> dict[str, str]:
        """Give the type of each column, by BIDS's name for it."""
        hints = get_type_hints(self.row_type)
        kinds = {name: hints.get(name, str) for name in self.meanings}
        return {name: FORMATS[(*get_args(kind), kind)[0]] for name, kind in kinds.items()}

    @cached_property
    def figures(self) -> list[str]:
        """List the fields that hold real numbers."""
        hints = get_type_hints(self.row_type)
        return [name for name, hint in hints.items() if hint in (float, float | None)]


VOLUMES = RowTable('volumes', VolumeRow, contrast_after='status')
METRICS = RowTable('metrics', MetricRow, contrast_after='status')
QUALITY = RowTable('quality', QualityRow, contrast_after='asymmetry')
RATERS = RowTable('raters', RaterRow, contrast_after='status')
IMAGE_QUALITY = RowTable('image_quality', ImageQualityRow, contrast_after='composite')
CORE_TABLES = (VOLUMES, METRICS, QUALITY, RATERS, IMAGE_QUALITY)
