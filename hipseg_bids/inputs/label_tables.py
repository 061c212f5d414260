"""Which values of a label image are hippocampus and amygdala, from its ``dseg.tsv``."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from hipseg_bids.errors import DataError
from hipseg_bids.inputs.typed_tables import read_typed_table
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS

# A side of None stands for a label that covers both.
LabelValues = dict[tuple[str | None, str], tuple[int, ...]]

SIDE_WORDS = {'l': 'L', 'lh': 'L', 'left': 'L', 'r': 'R', 'rh': 'R', 'right': 'R'}
STRUCTURE_WORDS = {
    HIPPOCAMPUS: re.compile(r'hipp(o|ocamp(us|i|al))?|hc|hpc'),
    AMYGDALA: re.compile(r'amyg(dala)?'),
}
NEIGHBOUR_WORDS = {'para', 'fissure', 'sulcus', 'gyrus', 'transition', 'cingulum'}


def words(text: str) -> list[str]:
    """Split a name at punctuation, digits and changes of case.

    >>> words('LeftHippocampus_02.rh')
    ['left', 'hippocampus', '02', 'rh']
    """
    return [word.lower() for word in re.findall(r'[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+', text)]


def side_named(text: str) -> str | None:
    sides = {SIDE_WORDS[word] for word in words(text) if word in SIDE_WORDS}
    return sides.pop() if len(sides) == 1 else None


def structure_named(text: str) -> str | None:
    found = words(text)
    named = [key for key, word in STRUCTURE_WORDS.items() if any(map(word.fullmatch, found))]
    return named[0] if len(named) == 1 and NEIGHBOUR_WORDS.isdisjoint(found) else None


@dataclass(frozen=True)
class LabelTable:
    """A derivative's lookup table. One with a ``desc`` is for the images of that ``desc`` only."""

    path: Path
    values: LabelValues
    desc: str | None = None

    def described(self, paths: list[Path]) -> list[Path]:
        """Keep those of a derivative's label images that this table is for."""
        # fMRIPrep writes tissue classes, two parcellations, and copies of those for each BOLD run.
        anatomical = [path for path in paths if path.parent.name != 'func']
        own = [path for path in anatomical if f'_desc-{self.desc or "aseg"}_dseg.' in path.name]
        return own if own or self.desc else anatomical


def find_label_table(root: Path, method: str = '') -> LabelTable | None:
    """Find the lookup table at the top of a derivative, preferring one that names a hippocampus.

    Parameters
    ----------
    root
        The derivative.
    method
        A ``seg`` or ``desc`` whose own table comes first.
    """
    names = {f'seg-{method}_dseg.tsv': None, f'desc-{method}_dseg.tsv': method, 'dseg.tsv': None}
    names |= {f'desc-{desc}_dseg.tsv': desc for desc in ('aseg', 'aparcaseg')}
    first = None
    for name, desc in names.items():
        if (path := root / name).is_file():
            table = LabelTable(path, read_label_table(path), desc)
            if any(structure == HIPPOCAMPUS for _, structure in table.values):
                return table
            first = first or table
    return first


def read_label_table(path: Path) -> LabelValues:
    """Give the values that a table of ``index`` and ``name`` has for each side and structure."""
    values: LabelValues = {}
    for index, name in _read_names(path).items():
        if structure := structure_named(name):
            key = (side_named(name), structure)
            values[key] = (*values.get(key, ()), index)
    return values


def _read_names(path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for line in read_typed_table(path, ['index', 'name'])[1]:
        index, name = line.cells.get('index', ''), line.cells.get('name', '')
        if not (number := re.fullmatch(r'(\d+)(\.0*)?', index)):
            raise DataError(f'{line.where}: the index is {index!r}, not a whole number')
        if names.setdefault(int(number[1]), name) != name:
            raise DataError(f'{line.where} gives a second name to the index {number[1]}')
    return names
