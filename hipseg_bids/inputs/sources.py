"""An input scan, and what its path says of it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

T1W_SUFFIXES = ('T1w', 'UNIT1')  # an MP2RAGE's uniform image is T1-weighted too


@dataclass(frozen=True)
class Source:
    """One scan's file. ``relative`` is its path within the data set at ``root``."""

    root: Path
    relative: PurePosixPath
    cohort: str = ''  # a folder between the two, as ATLAS has

    @classmethod
    def at(cls, root: Path, name: str) -> Source:
        """Make the scan whose path below ``root``, with any cohort's folder, is ``name``."""
        first, _, rest = name.partition('/')
        if first.startswith('sub-'):
            return cls(root, PurePosixPath(name))
        return cls(root, PurePosixPath(rest), first)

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
        suffix = self.stem.rpartition('_')[2]
        return 'T1w' if suffix in T1W_SUFFIXES else suffix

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
    def uri(self) -> str:
        return f'bids:raw:{PurePosixPath(self.cohort, self.relative)}'

    @property
    def misfiled(self) -> str | None:
        """Say how the file's name disagrees with the folders that it lies in, if it does."""
        for key, folder in ('sub', self.participant_id), ('ses', self.session_id):
            named = f'{key}-{self.entities.get(key)}'
            if folder and key in self.entities and named.lower() != folder.lower():
                return f'{self.relative.name} is named for {named} but lies in the folder {folder}'
        return None


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sort ses-2 before ses-10."""
    return [
        (int(part), '') if part.isdecimal() else (-1, part) for part in re.split(r'(\d+)', name)
    ]
