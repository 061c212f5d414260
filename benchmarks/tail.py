"""The tail: where its landmark falls, its share of the hippocampus, and its rescan difference."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from benchmarks import common
from hipseg_bids.extras.tail import EXTRA
from hipseg_bids.outputs.record_files import read_record, record_paths

MANUAL_BRAIN_STEM = 35
MIDBRAIN_WITHIN_MM = 10


def landmark_errors(root: Path, output_dir: Path) -> pd.Series:
    """Give how far each plane lies before the last voxel of the traced midbrain, in mm."""
    errors = {}
    for path in record_paths(output_dir):
        record = read_record(output_dir, path)
        plane = EXTRA.content_of(record)
        assert plane
        name = record.input.name.replace('_T1w', '_dseg')
        traced = common.load(root / 'derivatives/manual' / name)
        points = apply_affine(traced.affine, np.argwhere(traced.data == MANUAL_BRAIN_STEM))
        offsets = points - plane.point
        near = offsets[np.linalg.norm(offsets, axis=1) < MIDBRAIN_WITHIN_MM]
        errors[record.scan.scan] = -(near @ plane.forwards).min()
    return pd.Series(errors)


def main() -> None:
    root = common.parser(__doc__).parse_args().data_dir / 'oasis'
    with TemporaryDirectory() as name:
        common.run_both_levels(root, Path(name), *common.HIPNET_ALONE, '--nprocs', '1')
        errors, rows = landmark_errors(root, Path(name)), common.table(Path(name), 'volumes')
    summary = ['mean', 'std', 'min', 'max']
    print('Plane before the traced midbrain (mm):', errors.agg(summary).round(2).to_dict())
    volumes = rows.set_index(['session_id', 'participant_id', 'hemi', 'structure'])['reported_mm3']
    parts = volumes.unstack().drop(columns='amygdala')
    shares = 100 * parts.div(parts['hippocampus'], axis=0)
    print(f'Share of the hippocampus (%):\n{shares.agg(summary).round(1)}')
    differences = common.percent_apart(parts.loc['ses-1'], parts.loc['ses-2']).dropna()
    print(f'Rescan difference (%):\n{differences.agg(["mean", "max", "count"]).round(2)}')


if __name__ == '__main__':
    main()
