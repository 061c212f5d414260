"""Accuracy on scans that training did not see: OASIS, Decathlon crops and IXI."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common
from hipseg_bids.data import volume_factors
from hipseg_bids.imaging.boxes import BOX_SHAPE, cut_box
from hipseg_bids.imaging.grids import Grid, Volume
from hipseg_bids.labels import HIPPOCAMPUS, LABELS
from hipseg_bids.measures.metrics import compare
from hipseg_bids.segmenters.builtin.hipnet import Hipnet
from hipseg_bids.segmenters.in_boxes import (
    Opinion,
    partial_volume,
    view_with_network,
    without_islands,
)
from hipseg_bids.training import sources
from hipseg_bids.training.decathlon import place_crop


def on_oasis(data_dir: Path, output_dir: Path) -> None:
    root = data_dir / 'oasis'
    common.run_both_levels(root, output_dir, '--reference', root / 'derivatives' / 'manual')
    metrics = common.table(output_dir, 'metrics').query('reference == "manual"')
    metrics = pd.concat([metrics, _stored_hippodeep(root)])
    metrics['bias_percent'] = 100 * (metrics['method_voxels'] / metrics['reference_voxels'] - 1)
    summary = metrics.groupby(['structure', 'method']).agg(
        sides=('dice', 'count'),
        dice=('dice', 'mean'),
        worst=('dice', 'min'),
        hd95_mm=('hd95_mm', 'mean'),
        bias_percent=('bias_percent', 'mean'),
    )
    print(summary.round(4), end='\n\n')

    volumes = common.table(output_dir, 'volumes').query('structure == "hippocampus"')
    hipnet = volumes.query('method == "hipnet"').set_index(['scan', 'hemi'])
    manual = volumes.query('method == "manual"').set_index(['scan', 'hemi'])['volume_mm3']
    for name, other in ('the manual labels', manual), ('its own mask', hipnet['volume_mm3']):
        bias = 100 * (hipnet['reported_mm3'] / other - 1).mean()
        print(f"Bias of hipnet's reported_mm3 against {name}: {bias:+.2f} %")
    pairs = volumes.pivot(
        index=['method', 'participant_id', 'hemi'],
        columns='session_id',
        values=['reported_mm3', 'volume_mm3'],
    ).swaplevel(axis=1)
    change = 200 * (pairs['ses-2'] - pairs['ses-1']).abs() / (pairs['ses-2'] + pairs['ses-1'])
    print('Mean absolute rescan difference, %')
    print(change.groupby('method').mean().round(3), end='\n\n')


def _stored_hippodeep(root: Path) -> pd.DataFrame:
    rows = []
    for path in sorted(root.glob('derivatives/hippodeep/sub-*/*/anat/*_dseg.nii.gz')):
        traced = str(path.relative_to(root / 'derivatives/hippodeep')).replace(
            '_seg-hippodeep', ''
        )
        found, manual = common.load(path), common.load(root / 'derivatives/manual' / traced)
        for hemi, value in common.MANUAL_HIPPOCAMPUS.items():
            mask = found.data == LABELS[hemi, HIPPOCAMPUS]
            rows.append(compare(mask, manual.data == value, manual.affine))
    return pd.DataFrame(rows).assign(method='hippodeep', structure=HIPPOCAMPUS)


def on_decathlon(data_dir: Path) -> None:
    """Score the network alone, since a crop has no head to locate."""
    rows, biases = [], []
    factor = volume_factors(Hipnet().calibration)[Hipnet.data_file][HIPPOCAMPUS]
    for case in (case for case in sources.decathlon_cases(data_dir) if case.split == 'test'):
        image, labels = sources.load(case.image).data, sources.load(case.labels).data
        crop = Volume(image, place_crop(image.shape))
        box = cut_box(crop, Grid.centred(BOX_SHAPE, 1))
        output, affine = view_with_network(Hipnet().weights, box, 1)
        published = Opinion(affine, *output[:2]).in_t1w(box).hippocampus
        own, theirs, anterior = (
            Volume(probability, affine).sample(crop.grid) > 0.5
            for probability in (without_islands(published), without_islands(output[3]), output[2])
        )
        reported = factor * partial_volume(without_islands(published)).sum()
        biases.append(100 * (reported / np.count_nonzero(labels) - 1))
        rows.append(
            {
                "Decathlon's protocol": common.dice(theirs, labels > 0),
                'published mask': common.dice(own, labels > 0),
                'head': common.dice(theirs & anterior, labels == 1),
                'body': common.dice(theirs & ~anterior, labels == 2),
            }
        )
    print(f'Dice on {len(rows)} Decathlon test crops')
    print(pd.DataFrame(rows).mean().round(4).to_string())
    print(f'Bias of reported_mm3 against their labels: {np.mean(biases):+.2f} %', end='\n\n')


def on_ixi(data_dir: Path, output_dir: Path) -> None:
    cases = [case for case in sources.ixi_cases(data_dir) if case.split == 'validation']
    flags = [*common.HIPNET_ALONE, '--participant-label', *(case.name for case in cases)]
    common.run_both_levels(data_dir / 'ixi', output_dir, *flags)
    found = common.table(output_dir, 'volumes').groupby('participant_id')['icv_mm3'].first()
    print_icv('hipnet', found[[case.name for case in cases]].to_numpy(), cases)


def print_icv(method: str, found: np.ndarray, cases: list[sources.Case]) -> None:
    labels = (sources.load(case.labels) for case in cases)
    true = np.array([np.count_nonzero(each.data) * each.grid.voxel_mm3 for each in labels])
    print(f'Intracranial volume of {method} against DLMUSE, {len(cases)} IXI scans: ', end='')
    print(f'r {np.corrcoef(found, true)[0, 1]:.3f}, bias {100 * (found / true - 1).mean():+.1f} %')


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    with TemporaryDirectory() as folder:
        on_oasis(data_dir, Path(folder, 'oasis'))
        on_decathlon(data_dir)
        on_ixi(data_dir, Path(folder, 'ixi'))


if __name__ == '__main__':
    main()
