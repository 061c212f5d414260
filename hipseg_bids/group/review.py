"""Applying the verdicts of ``review.tsv``, and listing the masks that there are to review."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import pandas as pd

from hipseg_bids.errors import DataError, listed
from hipseg_bids.files import json_bytes, short_digest
from hipseg_bids.group.tables import write_table
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.inputs.exclusions import Exclusions
from hipseg_bids.inputs.verdicts import ACCEPT, REJECT, Verdict, read_verdicts
from hipseg_bids.labels import EDITED, HIPPOCAMPUS, LABELS, OK
from hipseg_bids.measures.quality import PASS
from hipseg_bids.outputs.edits import edit_file
from hipseg_bids.outputs.names import derivative_name
from hipseg_bids.outputs.record import Record
from hipseg_bids.outputs.transaction import Transaction
from hipseg_bids.reports.review import ReviewScan, ReviewSide
from hipseg_bids.reports.slices import Slices, relative_url
from hipseg_bids.settings import CONTRASTS

FILE_NAME, TABLE, TIES = 'review.tsv', 'verdicts', 'group/typed_verdicts.json'
COLUMNS = ['scan', 'contrast', 'hemi', 'verdict', 'note', 'mask', 'automatic_flag', 'status']
CHANGED = 'the mask has changed since it was reviewed'
AGAIN = ' Review them again; if you type your verdicts, give each a new note.'
NO_MASK = 'there is no mask to accept'
NO_RESULT = 'the scan has no result that counts'


class Review:
    """The verdicts in an output folder, which :meth:`apply` holds against one person at a time.

    Parameters
    ----------
    output_dir
        The folder, which need not have a ``review.tsv``.
    scans
        The names of the scans that have records.
    exclusions
        Takes the sides that are rejected.

    Attributes
    ----------
    scans : list of ReviewScan
        Every scan so far, rejected or not.
    """

    def __init__(self, output_dir: Path, scans: Collection[str], exclusions: Exclusions) -> None:
        self.output_dir, self.exclusions = output_dir, exclusions
        self.scans: list[ReviewScan] = []
        self._waiting: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
        self._settled: list[tuple[Verdict, str | None, str]] = []  # with the flag and the status
        # A typed verdict names no mask, so it is tied to the one that it is first applied to.
        self._ties: dict[str, str] = {}
        if not os.path.lexists(output_dir / FILE_NAME):
            return
        earlier = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            earlier = msgspec.json.decode((output_dir / TIES).read_bytes(), type=dict[str, str])
        for verdict in read_verdicts(output_dir / FILE_NAME, scans):
            if mask := earlier.get(_key_of(verdict)):
                self._ties[_key_of(verdict)] = mask
            self._waiting[verdict.scan, verdict.hemi].append(verdict)

    def apply(self, records: list[Record]) -> None:
        """Exclude a person's rejected sides, and pass the accepted ones, in memory.

        Raises
        ------
        DataError
            If one mask is both accepted and rejected.
        """
        # A verdict that names no contrast goes to the one that the analyses prefer.
        for record in sorted(records, key=lambda each: CONTRASTS.index(each.scan.contrast)):
            self.scans.append(_review_scan(self.output_dir, record, self.exclusions))
            for side in self.scans[-1].sides:
                self._settle(record, side)
                self._carry_out(record, side)

    @property
    def unused(self) -> list[Verdict]:
        """List the verdicts that belong to no present mask."""
        return [each for each, _, status in self._outcomes() if status in (CHANGED, NO_RESULT)]

    def warnings(self) -> Iterator[str]:
        """Say which verdicts do not count, and which files of verdicts were not read."""
        for cause, advice in (CHANGED, AGAIN), (NO_MASK, ''), (NO_RESULT, ''):
            sides = [
                f'{each.scan} {each.hemi}'
                for each, _, status in self._outcomes()
                if status == cause and each.verdict
            ]
            if sides:
                start = f'These verdicts of {FILE_NAME} do not count, because {cause}'
                yield f'{start}: {listed(sides)}.{advice}'
        # A browser numbers a second download, and Windows may add an extension.
        found = (path.name for path in self.output_dir.glob('[Rr]eview*.[tc]sv*'))
        if others := sorted(set(found) - {FILE_NAME}):
            yield f'Verdicts are read only from {FILE_NAME}, and not from {listed(others)}.'

    def write_table(self, files: Transaction) -> None:
        """Write what became of each verdict, if there are any."""
        rows = [
            vars(verdict) | {'automatic_flag': flag, 'status': status}
            for verdict, flag, status in self._outcomes()
        ]
        if rows:
            write_table(files, TABLE, pd.DataFrame(rows, columns=COLUMNS))
        if self._ties:
            files.write({TIES: json_bytes(self._ties)})

    def _outcomes(self) -> list[tuple[Verdict, str | None, str]]:
        left = (verdict for verdicts in self._waiting.values() for verdict in verdicts)
        return [*self._settled, *((verdict, None, NO_RESULT) for verdict in left)]

    def _settle(self, record: Record, side: ReviewSide) -> None:
        """Give ``side`` the verdict and the note that belong to its mask."""
        contrast, waiting = record.scan.contrast, self._waiting[record.scan.scan, side.hemi]
        own = [
            replace(each, contrast=contrast, mask=each.mask or self._tie(each, side))
            for each in waiting
            if each.contrast in (None, contrast)
        ]
        waiting[:] = [each for each in waiting if each.contrast not in (None, contrast)]
        current = [each for each in own if each.mask == side.mask]
        given = {each.verdict: each.where for each in current if each.verdict}
        if len(given) > 1:
            raise DataError(f'{given[ACCEPT]} accepts a side that {given[REJECT]} rejects')
        side.verdict = next(iter(given), None)
        side.note = '; '.join(dict.fromkeys(each.note for each in current if each.note))
        if side.verdict:  # what was said of an earlier mask is now history
            own = current
        for each in own:
            cannot = each.verdict == ACCEPT and not side.has_mask
            status = CHANGED if each.mask != side.mask else NO_MASK if cannot else OK
            self._settled.append((each, side.flag, status))

    def _tie(self, verdict: Verdict, side: ReviewSide) -> str:
        return self._ties.setdefault(_key_of(verdict), side.mask)

    def _carry_out(self, record: Record, side: ReviewSide) -> None:
        keys, rows = record.scan, record.quality
        if side.verdict == REJECT:
            which = '' if keys.contrast == CONTRASTS[0] else f' ({keys.contrast})'
            reason = f'rejected in review{which}' + (f': {side.note}' if side.note else '')
            self.exclusions.rejected[keys.scan, side.hemi, keys.contrast] = reason
        elif side.verdict == ACCEPT and side.has_mask and side.flag != PASS:
            reason = f'accepted in review; it was flagged {side.flag} because {side.reason}'
            index = [row.hemi for row in rows].index(side.hemi)
            rows[index] = msgspec.structs.replace(rows[index], flag=PASS, reason=reason)


def _key_of(verdict: Verdict) -> str:
    """Digest what a typed verdict says, wherever in the file it stands."""
    return short_digest(repr(replace(verdict, where='')).encode())


def _review_scan(output_dir: Path, record: Record, exclusions: Exclusions) -> ReviewScan:
    labels = record.headline_labels
    unpacked = labels.unpacked() if labels else None
    found = {
        row.hemi
        for row in record.volumes
        if (row.method, row.structure, row.status) == (record.headline, HIPPOCAMPUS, OK)
    }
    sides = [
        ReviewSide(
            hemi=row.hemi,
            mask=_digest(record, unpacked, row.hemi),
            has_mask=row.hemi in found,
            flag=row.flag,
            reason=row.reason,
            finding=row.finding,
            predicted_dice=row.predicted_dice,
            excluded=exclusions.reasons.get((record.scan.scan, row.hemi)),
        )
        for row in record.quality
    ]
    edit = edit_file(output_dir, record) if record.current_edit else None
    automatic = record.methods[record.best_method].mask_file
    slices = Slices.of(record)
    # Release 0.2.0 drew no slices. Its figure cannot show a correction.
    outlines = None if slices or edit else record.figures.get('outlines')
    return ReviewScan(
        keys=record.scan,
        sides=sides,
        method=record.headline,
        labels=labels if slices else None,
        slices=slices,
        outlines=outlines and relative_url(outlines),
        scan_file=record.input.name,
        mask_file=str(edit.relative_to(output_dir)) if edit else automatic,
        edit_file=derivative_name(record.source, 'dseg.nii.gz', seg=EDITED),
    )


def _digest(record: Record, labels: Patch | None, hemi: str) -> str:
    """Digest the scan and one hippocampus, so that correcting the other side changes nothing."""
    content = f'{record.input.sha256} {hemi}'.encode()
    if labels and (mask := labels.select(LABELS[hemi, HIPPOCAMPUS])).count:
        corners = [(int(part.start), int(part.stop)) for part in mask.window]
        content += repr(corners).encode() + mask.data.tobytes()
    return f'm{short_digest(content)}'  # the letter keeps a spreadsheet from reading a number
