"""Whether two scans were taken alike, as far as their names and sidecars tell."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from pathlib import Path

from hipseg_bids.files import sidecar_of
from hipseg_bids.inputs.timeline import is_enhanced

FIELDS = (
    *('Manufacturer', 'ManufacturersModelName', 'DeviceSerialNumber', 'SoftwareVersions'),
    *('MagneticFieldStrength', 'ReceiveCoilName', 'ScanningSequence', 'MRAcquisitionType'),
    *('RepetitionTime', 'EchoTime', 'InversionTime', 'FlipAngle', 'NonlinearGradientCorrection'),
)
TOLERANCE = 0.03  # scanners adjust their timings a little to each head


def protocol_differences(first: Path, later: Path) -> list[str]:
    """Name what differs between two scans' protocols. A field that either lacks is passed over."""
    ours, theirs = _protocol(first), _protocol(later)
    return [key for key in ours if key in theirs and not _is_same(ours[key], theirs[key])]


def _protocol(scan: Path) -> dict[str, object]:
    found: dict[str, object] = {
        'contrast agent': is_enhanced(scan.name.rpartition('_')[0], sidecar_of(scan)),
        'the acq or rec label': re.findall(r'_((?:acq|rec)-[^_]+)', scan.name),
    }
    with suppress(OSError, ValueError, AttributeError):
        sidecar = json.loads(sidecar_of(scan).read_bytes())
        found |= {key: sidecar[key] for key in FIELDS if sidecar.get(key) not in (None, '', 'n/a')}
    return found


def _is_same(ours: object, theirs: object) -> bool:
    if isinstance(ours, int | float) and isinstance(theirs, int | float):
        return math.isclose(ours, theirs, rel_tol=TOLERANCE)
    return str(ours).strip().casefold() == str(theirs).strip().casefold()
