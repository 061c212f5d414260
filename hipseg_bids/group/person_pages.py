"""Keeping the centiles on people's pages true to the tables that the group level has read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from hipseg_bids.files import write_bytes
from hipseg_bids.measures.centiles import ScanCentiles
from hipseg_bids.outputs.record import ScanKeys
from hipseg_bids.outputs.seals import is_intact
from hipseg_bids.reports.centile_section import basis_mark, with_centiles


def update_centiles(output_dir: Path, centiles: Mapping[ScanKeys, ScanCentiles]) -> None:
    """Rewrite the centiles of each page on which they are out of date.

    A scan that no longer counts loses its centiles. A page that a person changed is left alone.
    """
    own = defaultdict(list)
    for keys, scan in centiles.items():
        own[keys.participant_id].append(scan)
    for path in filter(Path.is_file, output_dir.glob('sub-*.html')):
        page, scans = path.read_bytes(), own[path.stem]
        if basis_mark(scans).encode() not in page and is_intact(page):
            write_bytes(path, with_centiles(page, scans))
