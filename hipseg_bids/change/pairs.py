"""What is known of one pair of scans, and the file that holds a person's pairs."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import msgspec

from hipseg_bids.files import short_digest
from hipseg_bids.outputs.record import FORMAT_VERSION, Part, Record

ERROR_PERCENT = 1.0  # about three times the mean absolute change between real rescans
MAX_DISCORD_PERCENT = 10.0  # beyond the error of two outlines


class Pair(Part, kw_only=True):
    """A later scan against the baseline. Keys of ``change_percent`` are like ``L hippocampus``."""

    baseline: str
    scan: str
    bases: tuple[str, str]  # see basis_of
    app_version: str = ''
    problem: str | None = None  # why nothing could be measured
    same_head: bool | None = None
    likeness: float | None = None
    scale_percent: float | None = None
    change_percent: dict[str, float] = {}
    differences: list[str] = []  # those that the images show
    protocol: list[str] = []  # those that the names and sidecars show
    coarse: bool = False  # whether either scan has thick slices
    figure: str | None = None

    @property
    def caution(self) -> str | None:
        """Say what about the scans could look like change."""
        found = [*self.protocol, *self.differences]
        clauses = [f'the scans differ in {", ".join(found)}'] * bool(found)
        return ' and '.join(clauses + ['the slices are thick'] * self.coarse) or None

    @property
    def mismatch(self) -> str | None:
        """Say in a sentence that the scans are not of one head, if they are not."""
        if self.same_head is not False:
            return None
        return (
            f'{self.scan} does not show the same head as {self.baseline}, so no change is given. '
            'One of them may be of another person, mirrored or badly degraded.'
        )


class PersonPairs(Part):
    """The file ``sub-<label>_change.json``."""

    format_version: int
    pairs: list[Pair]
    checksums: dict[str, str] = {}  # of the figures, as the app wrote them

    def find(self, names: tuple[str, str], bases: tuple[str, str]) -> Pair | None:
        """Give the pair of these two scans, if it was measured on them as they are now."""
        found = (it for it in self.pairs if ((it.baseline, it.scan), it.bases) == (names, bases))
        return next(found, None)

    def same_head(self, *names: str) -> bool | None:
        """Tell whether two scans were last found to show one head, if they were compared."""
        found = (it.same_head for it in self.pairs if {it.baseline, it.scan} == set(names))
        return next(found, None)


def pairs_name(participant_id: str) -> str:
    """Name a person's file of pairs, relative to the output folder."""
    return f'{participant_id}/{participant_id}_change.json'


def read_pairs(output_dir: Path, participant_id: str) -> PersonPairs:
    """Read a person's pairs; a file that is missing or damaged holds none."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        content = (output_dir / pairs_name(participant_id)).read_bytes()
        return msgspec.json.decode(content, type=PersonPairs)
    return PersonPairs(FORMAT_VERSION, [])


def basis_of(record: Record) -> str:
    """Digest all that a scan gives to its pairs: its voxels and its headline mask."""
    return short_digest(msgspec.json.encode([record.input.sha256, record.headline_labels]))


def is_discordant(direct_percent: float, subtracted_percent: float) -> bool:
    """Tell whether the masks show a change that no deformation does, as after a resection."""
    return abs(direct_percent - subtracted_percent) > MAX_DISCORD_PERCENT
