"""The T2w scans that a scan may be used with."""

from __future__ import annotations

from pathlib import Path

from hipseg_bids.inputs.sources import Source, natural_order


def t2ws_beside(source: Source) -> tuple[Path, ...]:
    """List the session's T2w scans, those most like ``source`` in name first."""
    paths = (each for each in source.path.parent.glob('sub-*_T2w.nii*'))
    scans = [
        Source(source.root, source.relative.with_name(path.name), source.cohort)
        for path in paths
        if path.name.endswith(('.nii', '.nii.gz'))
    ]

    def likeness(scan: Source) -> tuple:
        return len(scan.entities.items() ^ source.entities.items()), natural_order(scan.name)

    return tuple(scan.path for scan in sorted(scans, key=likeness) if scan.is_magnitude)
