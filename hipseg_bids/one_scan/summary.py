"""What is said of one scan, in the same words on its page and in the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from hipseg_bids.inputs.age_and_sex import ADULT
from hipseg_bids.labels import CONSENSUS, HIPPOCAMPUS, SIDE_NAMES, STRUCTURES
from hipseg_bids.measures.centiles import Centile, ScanCentiles
from hipseg_bids.measures.norms import ASYMMETRY, MEASURES, TOTAL
from hipseg_bids.measures.quality import CHECK, FAIL, FLAGS, PASS
from hipseg_bids.outputs.record import Record
from hipseg_bids.outputs.tsv import UNDEFINED
from hipseg_bids.reports.centile_section import UNUSUAL_Z, centile_text

PURPOSE = 'For research, not for diagnosis.'
FOR_ADULTS = 'The methods were made and tested on adults only.'
HEADINGS = ('Left', 'Right', 'Total', 'Left minus right')  # of MEASURES
SEXES = {'F': 'Female', 'M': 'Male', None: 'Sex not given'}
VERDICTS = {
    PASS: 'Both outlines pass the quality check.',
    CHECK: 'Look at the outlines before you use these figures.',
    FAIL: 'A side that fails the quality check is given no volume.',
}


@dataclass(frozen=True)
class Cell:
    """One measure as it is shown."""

    value: str
    centile: str  # with its 95 % interval
    unusual: bool

    @classmethod
    def of(cls, found: Centile) -> Cell:
        """Round a measure's value and centile, and write n/a for what it lacks."""
        value = centile = UNDEFINED
        if found.value is not None:
            is_share = found.measure == ASYMMETRY
            value = f'{100 * found.value:+z.1f} %' if is_share else f'{found.value:,.0f} mm³'
        if found.centile is not None and found.interval:
            low, high = map(centile_text, found.interval)
            centile = centile_text(found.centile) + f' ({low} to {high})' * (low != high)
        return cls(value, centile, abs(found.z or 0) > UNUSUAL_Z)


@dataclass(frozen=True)
class Summary:
    """A scan's results, the person's age in years and sex, and where the scan came from."""

    record: Record
    centiles: ScanCentiles
    age: float | None
    sex: str | None
    origin: str

    @property
    def about(self) -> str:
        """Describe the person and the scan."""
        age = f'{self.age:.3g} years' if self.age else 'age not given'
        voxels = ''
        if geometry := self.record.geometry:
            edges = ' x '.join(f'{edge:.2g}' for edge in geometry.grid.spacing)
            voxels = f', with voxels of {edges} mm'
        return f'{SEXES[self.sex]}, {age}. {self.record.scan.contrast} from {self.origin}{voxels}.'

    @property
    def flag(self) -> str:
        """Give the worse of the two sides' flags."""
        return max((side.flag for side in self.record.quality), key=FLAGS.index)

    @property
    def verdict(self) -> str:
        """Say whether the outlines can be trusted, and whether the hippocampus is small."""
        is_child = self.age is not None and self.age < ADULT
        return ' '.join([VERDICTS[self.flag], *self._sizes(), *[FOR_ADULTS] * is_child])

    @property
    def cells(self) -> dict[str, list[Cell]]:
        """Give each structure's measures, in the order of ``HEADINGS``."""
        return {
            structure: [Cell.of(self.centiles[structure, name]) for name in MEASURES]
            for structure in STRUCTURES
        }

    @property
    def reasons_for_no_centile(self) -> list[str]:
        """Say in sentences why a measure has no centile."""
        some = any(each.z is not None for each in self.centiles.centiles)
        start = 'Some centiles are left out' if some else 'There are no centiles'
        return [f'{start}, because {reason}.' for reason in self.centiles.reasons]

    @property
    def notes(self) -> list[str]:
        """Say what had to be done to read the scan, and what failed or no longer counts."""
        failures = self.record.failures(without=CONSENSUS).items()
        flagged = {side.reason for side in self.record.quality}
        others = [
            f'No result from {", ".join(methods)}: {cause}.'
            for cause, methods in failures
            if cause not in flagged
        ]
        return [*self.record.notices(), *self.record.notes, *others]

    def as_text(self) -> str:
        """Give the summary for the terminal."""
        rows: list[tuple[str, ...]] = [('', *HEADINGS)]
        for structure, cells in self.cells.items():
            rows.append((structure.title(), *(cell.value for cell in cells)))
            rows.append(('  centile', *(cell.centile for cell in cells)))
        table = [f'{title:11}' + ''.join(f'{text:>17}' for text in rest) for title, *rest in rows]
        flags = [
            f'{SIDE_NAMES[side.hemi].title()}: {side.flag}, {side.reason}.'
            for side in self.record.quality
        ]
        ending = [*self.reasons_for_no_centile, *flags, self.verdict, PURPOSE]
        return '\n'.join(['', self.about, '', *table, '', *ending])

    def _sizes(self) -> Iterator[str]:
        found = {name: self.centiles[HIPPOCAMPUS, name].z for name in MEASURES}
        unusual = {name: z for name, z in found.items() if z and abs(z) > UNUSUAL_Z}
        for name, z in unusual.items():
            if name == ASYMMETRY:
                smaller, other = SIDE_NAMES.values() if z < 0 else reversed(SIDE_NAMES.values())
                yield f'The sides differ unusually, and the {smaller} is small beside the {other}.'
            elif name != TOTAL or unusual.keys().isdisjoint(SIDE_NAMES):
                what = f'{SIDE_NAMES[name]} hippocampus' if name in SIDE_NAMES else 'total volume'
                yield f'The {what} is unusually {"small" if z < 0 else "large"} for this person.'
        if not unusual and None not in found.values():
            yield "The hippocampi's volumes and asymmetry are usual for this person."
