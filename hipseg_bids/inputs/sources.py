"""An input scan, and the names of what is derived from it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class Source:
    """One T1w or T2w file. ``relative`` is its path within the data set at ``root``."""

    root: Path
    relative: PurePosixPath
    cohort: str = ''  # a folder between the two, as ATLAS has

    @property
    def path(self) -> Path:
        return self.root / self.cohort / self.relative

    @property
    def stem(self) -> str:
        return self.relative.name.removesuffix('.gz').removesuffix('.nii')

    @property
    def name(self) -> str:
        """Give the file's name with all its entities, without suffix and extension."""
        return self.stem.rpartition('_')[0]

    @property
    def contrast(self) -> str:
        return self.stem.rpartition('_')[2]

    @property
    def entities(self) -> dict[str, str]:
        pairs = (part.partition('-') for part in self.name.split('_'))
        return {key: value for key, _, value in pairs}

    @property
    def is_magnitude(self) -> bool:
        return self.entities.get('part') not in ('phase', 'real', 'imag')

    @property
    def participant_id(self) -> str:
        return self.relative.parts[0]

    @property
    def session_id(self) -> str | None:
        folder = self.relative.parts[1]
        return folder if folder.startswith('ses-') else None

    @property
    def keys(self) -> dict[str, str | None]:
        """Give the columns that name this scan in every table."""
        return {
            'participant_id': self.participant_id,
            'session_id': self.session_id,
            'scan': self.name,
            'contrast': self.contrast,
        }

    @property
    def uri(self) -> str:
        return f'bids:raw:{PurePosixPath(self.cohort, self.relative)}'

    def derivative(self, ending: str, desc: str = '', **entities: str) -> PurePosixPath:
        """Name a file of the output folder; give ``entities`` in the order that BIDS wants.

        >>> source = Source(Path(), PurePosixPath('sub-1/anat/sub-1_run-2_T2w.nii'))
        >>> str(source.derivative('dseg.nii.gz', seg='synth', desc='parts'))
        'sub-1/anat/sub-1_run-2_seg-synth_desc-T2wparts_dseg.nii.gz'
        """
        entities['desc'] = contrast_desc(self.contrast, desc)
        pairs = [f'{key}-{value}' for key, value in entities.items() if value]
        name = re.sub(r'_space-[^_]+', '', self.name) if 'space' in entities else self.name
        return self.relative.with_name('_'.join([name, *pairs, ending]))

    def figure(self, desc: str) -> PurePosixPath:
        name = f'{self.name}_desc-{desc}_{self.contrast}.svg'
        return PurePosixPath(self.participant_id, 'figures', name)


def contrast_desc(contrast: str, desc: str = '') -> str:
    return desc if contrast == 'T1w' else contrast + desc


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sort ses-2 before ses-10."""
    return [
        (int(part), '') if part.isdecimal() else (-1, part) for part in re.split(r'(\d+)', name)
    ]
