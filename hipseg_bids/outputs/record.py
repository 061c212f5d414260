"""A scan's record: all that the group level learns of that scan.

It is written after the files that it lists, and holds a compact copy of every mask, so that a
mask which a person overwrites can be restored.
"""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import nibabel as nb
import numpy as np
from msgspec import Raw, Struct

from hipseg_bids.files import short_digest
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.imaging.patches import Patch
from hipseg_bids.inputs.provenance import InputFile
from hipseg_bids.inputs.reference_files import Origin
from hipseg_bids.inputs.sources import Source
from hipseg_bids.labels import EDITED, HIPPOCAMPUS, OK, UNTRACED
from hipseg_bids.measures.lineage import MethodDescription
from hipseg_bids.measures.quality import FAIL
from hipseg_bids.measures.rows import QualityRow, ScanTables, VolumeRow
from hipseg_bids.settings import DEFAULT_TEMPLATE, DEFAULT_THRESHOLD

FORMAT_VERSION = 2
DECIMALS = 6
WHOLE_SCAN = 'this scan'  # stands for every result among the failed attempts
Value = TypeVar('Value')


class Part(Struct, rename='pascal', omit_defaults=True):
    """A part of a record. Its keys are written as BIDS writes them, such as ``TrainedOn``."""


class ScanKeys(Struct, frozen=True):
    """The columns that name a scan in every table."""

    participant_id: str
    session_id: str | None
    scan: str
    contrast: str

    @classmethod
    def of(cls, source: Source) -> ScanKeys:
        """Give the keys of an input scan."""
        return cls(source.participant_id, source.session_id, source.name, source.contrast)


class PackedLabels(Part):
    """A label image on the scan's grid, compressed."""

    start: tuple[int, ...]
    shape: tuple[int, ...]
    voxels: bytes

    @classmethod
    def of(cls, patch: Patch) -> PackedLabels:
        """Pack labels whose values fit in a byte."""
        tight = Patch.around(patch.data.astype(np.uint8), patch.window)
        start = tuple(int(part.start) for part in tight.window)
        return cls(start, tight.data.shape, zlib.compress(tight.data.tobytes('F')))

    def unpacked(self) -> Patch:
        """Give the labels back."""
        data = np.frombuffer(zlib.decompress(self.voxels), np.uint8).reshape(self.shape, order='F')
        spans = zip(self.start, self.shape, strict=True)
        return Patch(data, tuple(slice(start, start + size) for start, size in spans))


class Geometry(Part):
    """The scan's grid, and where in it each hippocampus is expected."""

    shape: tuple[int, ...]
    affine: list[list[float]]
    nifti_header: bytes  # its fields of geometry only
    centres: dict[str, tuple[float, float, float]]  # by side, in world millimetres

    @property
    def grid(self) -> Grid:
        return Grid(self.shape, np.array(self.affine))

    @property
    def header(self) -> Any:
        is_first = len(self.nifti_header) == nb.Nifti1Header.sizeof_hdr
        return (nb.Nifti1Header if is_first else nb.Nifti2Header)(self.nifti_header)


class Scoring(Part, omit_defaults=False):
    """The settings that decide how results are scored, which outlast the run that gave them."""

    consensus_threshold: float = DEFAULT_THRESHOLD
    consensus_methods: tuple[str, ...] = ()  # empty for every segmenter
    exclude_from_scoring: tuple[
        str, ...
    ] = ()  # methods, or data sets that methods were trained on
    template: str = DEFAULT_TEMPLATE


class Entry(Part, kw_only=True):
    """One result: a method's, or an extra's."""

    title: str  # what messages call it
    finished: bool
    inputs: list[InputFile] = []  # the files that it came from, besides the scan
    files: list[str] = []  # those that it wrote, relative to the output folder


class MethodEntry(Entry, kw_only=True):
    """A method's result, so fully described that it can be restored. Keys are like ``L head``."""

    version: str
    status: dict[str, str]  # by side: ok, or the cause of there being no mask
    structures: tuple[str, ...]
    part_values: dict[str, int] = {}
    reported_mm3: dict[str, float] = {}
    part_mm3: dict[str, float] = {}
    reported_icv_mm3: float | None = None
    doubt: dict[str, float] = {}
    description: MethodDescription | None = None  # None for the consensus and manual labels
    origin: Origin | None = None  # of manual labels
    labels: PackedLabels | None = None
    parts: PackedLabels | None = None

    @property
    def mask_file(self) -> str | None:
        """Name the file of its labels."""
        return self.files[0] if self.files else None


class ExtraEntry(Entry, kw_only=True):
    """An extra's result. Only that extra knows the type of its ``content``."""

    content: Raw
    cause: str | None = None  # why it is not finished, if that counts as a failure of the run
    figure: str | None = None


class Edit(Part, kw_only=True):
    """A person's correction, and the scan that it was made for."""

    sha256: str
    scan_sha256: str | None
    labels: PackedLabels | None = None
    problem: str | None = None  # why it cannot be used
    volumes: list[VolumeRow] = []
    quality: list[QualityRow] = []


class SetAside(Part):
    """A result that no longer counts. Its files stay until a new result replaces them."""

    title: str
    reason: str
    files: list[str] = []


class Record(Part, kw_only=True):
    """Everything that is known of one scan."""

    format_version: int
    scan: ScanKeys
    input: InputFile
    app_version: str
    geometry: Geometry | None = None  # None if the scan could not be read
    scoring: Scoring
    best_method: str  # the headline, unless a person corrected the mask
    raters: list[str] = []
    correlated: list[str] = []  # sentences on raters that are not independent
    notes: list[str] = []
    methods_text: str
    citations: list[str] = []
    methods: dict[str, MethodEntry]
    extras: dict[str, ExtraEntry] = {}
    edit: Edit | None = None
    set_aside: list[SetAside] = []
    failed_attempts: dict[str, str] = {}  # the cause, by the title of the result that stayed
    figures: dict[str, str] = {}
    slice_affines: dict[str, list[float]] = {}  # by side, from the figure `slices` to the scan
    checksums: dict[str, str] = {}  # of each listed file, as the app wrote it
    tables: ScanTables

    @property
    def source(self) -> Source:
        """Give the scan as a path within its data set."""
        return Source.at(Path(), self.input.name)

    @property
    def entries(self) -> list[Entry]:
        return [*self.methods.values(), *self.extras.values()]

    @property
    def listed_files(self) -> list[str]:
        """Name every file that the app wrote for this scan and still has a reason to keep."""
        groups = [each.files for each in self.entries] + [each.files for each in self.set_aside]
        return [*(name for names in groups for name in names), *self.figures.values()]

    @property
    def current_edit(self) -> Edit | None:
        """Give the edit, unless it was made for the scan as it was before a change."""
        return self.edit if self.edit and self.edit.scan_sha256 == self.input.sha256 else None

    @property
    def headline(self) -> str:
        """Name the method whose mask the study uses."""
        return EDITED if self.current_edit else self.best_method

    @property
    def headline_labels(self) -> PackedLabels | None:
        """Give that method's labels, if it has any."""
        return (self.current_edit or self.methods[self.best_method]).labels

    def mask_digests(self) -> dict[str, str]:
        """Digest each method's mask and the edit, so that a change in one can be told."""
        masks = {name: (entry.labels, entry.parts) for name, entry in self.methods.items()}
        if edit := self.current_edit:
            masks[EDITED] = edit.labels, None
        return {name: short_digest(msgspec.msgpack.encode(each)) for name, each in masks.items()}

    @property
    def volumes(self) -> list[VolumeRow]:
        return self.tables.volumes + (self.current_edit.volumes if self.current_edit else [])

    @property
    def quality(self) -> list[QualityRow]:
        return self.current_edit.quality if self.current_edit else self.tables.quality

    def usable_mm3(self, hemi: str) -> float | None:
        """Give the headline hippocampus's volume on one side, unless that side is flagged fail."""
        if any(side.hemi == hemi and side.flag == FAIL for side in self.quality):
            return None
        key = self.headline, hemi, HIPPOCAMPUS, OK
        rows = (it for it in self.volumes if (it.method, it.hemi, it.structure, it.status) == key)
        return next((row.reported_mm3 or row.volume_mm3 for row in rows), None)

    def failures(self, *, without: str = '') -> dict[str, list[str]]:
        """Group the scan's failures by their cause.

        Parameters
        ----------
        without
            A method to leave out.

        Returns
        -------
        dict
            Maps each error message to what failed with it, such as ``['hipnet (L)']``.
        """
        causes = defaultdict(list)
        for method, entry in self.methods.items():
            for cause in dict.fromkeys(entry.status.values()):
                sides = [hemi for hemi, text in entry.status.items() if text == cause]
                if method != without and cause not in (OK, UNTRACED):
                    causes[cause].append(method if len(sides) > 1 else f'{method} ({sides[0]})')
        for extra in self.extras.values():
            if extra.cause:
                causes[extra.cause].append(extra.title)
        if self.current_edit and self.current_edit.problem:
            causes[self.current_edit.problem].append(EDITED)
        return dict(causes)

    def notices(self) -> list[str]:
        """Say, in sentences, which results were set aside or have outlived a failed attempt."""
        outdated, failed = defaultdict(list), defaultdict(list)
        for each in self.set_aside:
            outdated[each.reason].append(each.title)
        for title, cause in self.failed_attempts.items():
            failed[cause].append(title)
        sentences = [
            f'Left out of the statistics, because {reason}: {", ".join(titles)}.'
            for reason, titles in outdated.items()
        ]
        sentences += [
            f'The last attempt failed for {", ".join(titles)}, so the earlier results stand. '
            f'The cause: {cause}.'
            for cause, titles in failed.items()
        ]
        if self.edit and not self.current_edit:
            sentences.append(
                'The edited mask is kept but set aside, because the scan has changed since it '
                'was made. Correct a new mask and save it under the same name.'
            )
        return sentences


def rounded(value: Value) -> Value:
    """Copy a part of a record with its numbers as tables give them, and None in place of NaN."""
    plain = msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.item())
    return msgspec.convert(_round(plain), type(value))


def _round(content: Any) -> Any:
    if isinstance(content, float):
        return round(content, DECIMALS) if math.isfinite(content) else None
    if isinstance(content, dict):
        return {key: _round(value) for key, value in content.items()}
    return list(map(_round, content)) if isinstance(content, list | tuple) else content
