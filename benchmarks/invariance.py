"""Whether one head gives the same result in another contrast, or after earlier processing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nb
import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks import common
from hipseg_bids.errors import DataError
from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.locating import Location
from hipseg_bids.imaging.scans import load_scan
from hipseg_bids.labels import HEMIS, HIPPOCAMPUS, LABELS
from hipseg_bids.segmenters import get_segmenter
from hipseg_bids.training import sources


@dataclass(frozen=True)
class Outcome:
    location: Location
    contrast: str | None
    labels: np.ndarray
    reported_mm3: np.ndarray  # left and right


@dataclass(frozen=True)
class Head:
    """A whole head, with masks of its cranium and brain that were made by other tools."""

    scan: Volume
    cranium: np.ndarray
    brain: np.ndarray

    def masked(self, kept: np.ndarray) -> Volume:
        return Volume(self.scan.data * kept, self.scan.affine)

    def beyond(self, direction: tuple[float, ...], share: float) -> np.ndarray:
        """Choose all that lies past a plane which cuts off ``share`` of the cranium."""
        steps = np.array(direction) @ self.scan.affine[:3, :3]
        depth = sum(
            a * b for a, b in zip(steps, np.indices(self.brain.shape, sparse=True), strict=True)
        )
        return depth > np.quantile(depth[self.cranium], 1 - share)


def with_margin(head: Head) -> Volume:
    steps = round(4 / head.scan.grid.spacing.mean())
    return head.masked(ndimage.binary_dilation(head.cranium, iterations=steps))


def rescaled(head: Head) -> Volume:
    """Clip the darkest voxels to zero, fluid and bone among them."""
    level = 0.35 * np.median(head.scan.data[head.brain])
    return Volume(np.maximum(head.scan.data - level, 0).astype('f4'), head.scan.affine)


def z_scored_in_mask(head: Head) -> Volume:
    values = head.scan.data[head.cranium]
    scores = (head.scan.data - values.mean()) / values.std() * head.cranium
    return Volume(scores.astype('f4'), head.scan.affine)


def mp2rage_background(head: Head) -> Volume:
    """Fill air and bone with noise of the full range."""
    data, white = head.scan.data.astype('f4'), np.percentile(head.scan.data[head.brain], 90)
    dark = (ndimage.uniform_filter(data, 3) < 0.15 * white) & ~head.cranium
    noise = np.random.default_rng(0).uniform(0, 1.15 * white, data.shape).astype('f4')
    return Volume(np.where(dark, noise, np.minimum(data, 1.15 * white)), head.scan.affine)


PROCESSING: dict[str, Callable[[Head], Volume]] = {
    'stripped with a 4 mm margin': with_margin,
    'stripped to the cranium': lambda head: head.masked(head.cranium),
    'stripped to the brain': lambda head: head.masked(head.brain),
    'z-scored within the cranium': z_scored_in_mask,
    'dark voxels set to zero': rescaled,
    'defaced into 2 % of the cranium': lambda head: head.masked(~head.beyond((0, 1, -0.7), 0.02)),
    'defaced into 8 % of the cranium': lambda head: head.masked(~head.beyond((0, 1, -0.7), 0.08)),
    'zeros for the top 3 %': lambda head: head.masked(~head.beyond((0, 0, 1), 0.03)),
    'zeros for the top 15 %': lambda head: head.masked(~head.beyond((0, 0, 1), 0.15)),
    'MP2RAGE background': mp2rage_background,
}


def segment(image: Volume, method: str = 'hipnet') -> Outcome:
    with TemporaryDirectory() as folder:
        path = Path(folder, 'scan.nii')
        nb.save(nb.Nifti1Image(image.data, image.affine), path)
        scan = load_scan(path)
    found = get_segmenter(method).segment(scan)
    volumes = np.array([found.reported_mm3[hemi, HIPPOCAMPUS] for hemi in HEMIS])
    return Outcome(scan.location, scan.contrast, found.labels.whole(scan.grid.shape), volumes)


def differences(one: Outcome, other: Outcome) -> dict[str, float]:
    """Compare ``one`` with ``other``, in per cent; Dice needs them on one grid."""
    change = 100 * (one.reported_mm3 / other.reported_mm3 - 1)
    size = 100 * (one.location.cranium_mm3 / other.location.cranium_mm3 - 1)
    row = {'volume': change.mean(), 'absolute': np.abs(change).mean(), 'head_size': size}
    row['worst_icv'] = abs(size) if one.location.icv_mm3 else np.nan
    if one.labels.shape == other.labels.shape:
        values = (LABELS[hemi, HIPPOCAMPUS] for hemi in HEMIS)
        row['dice'] = np.mean([common.dice(one.labels == v, other.labels == v) for v in values])
    return row


def aomic_heads(data_dir: Path) -> Iterator[Head]:
    for path in sorted(data_dir.glob('aomic/derivatives/spm12/*/anat/*T1wG2_dseg.nii.gz')):
        scan = common.load(next(data_dir.glob(f'aomic/{path.parents[1].name}/anat/*.nii.gz')))
        classes = common.load(path).sample(scan.grid, order=0)
        masks = (np.isin(classes, kept) for kept in ((1, 2, 3), (1, 2)))
        yield Head(scan, *(ndimage.binary_fill_holes(ndimage.binary_closing(m)) for m in masks))


def ixi_heads(data_dir: Path) -> Iterator[Head]:
    for case in sources.ixi_cases(data_dir):
        if case.split == 'validation':
            labels = sources.load(case.labels).data
            yield Head(sources.load(case.image), labels > 0, labels > 1)


def after_processing(name: str, heads: Iterator[Head]) -> None:
    rows = []
    for head in heads:
        whole = segment(head.scan)
        for change, process in PROCESSING.items():
            try:
                outcome = segment(process(head))
            except DataError as error:
                print(f'Refused when {change}: {error}')
                continue
            misread = outcome.contrast not in (None, 'T1w')
            rows.append({'change': change, 'misread': misread, **differences(outcome, whole)})
    groups = pd.DataFrame(rows).groupby('change', sort=False)
    table = groups.mean().assign(
        worst_icv=groups['worst_icv'].max(), icvs=groups['worst_icv'].count()
    )
    print(f'Against the whole head, {name}', table.round(3).to_string(), sep='\n', end='\n\n')


def at_2_mm(data_dir: Path) -> None:
    scans = (each.image for each in common.oasis(data_dir, people=16))
    rows = [differences(segment(scan.shrunk(2)), segment(scan)) for scan in scans]
    print('At 2 mm against 1 mm, oasis:', pd.DataFrame(rows).mean().dropna().round(2).to_dict())


def in_other_contrasts(data_dir: Path) -> None:
    for pattern in 'ms*/sub-cs07/*/anat/*.nii.gz', 'stroke/sub-01/anat/*', 'icbm/sub-icbm/anat/*':
        paths = sorted(path for path in data_dir.glob(pattern) if path.suffix == '.gz')
        t1w = next(path for path in paths if 'T1w' in path.name and 'ce-' not in path.name)
        plain = segment(common.load(t1w))
        for path in (path for path in paths if path != t1w):
            outcome = segment(common.load(path), 'hipnet' if 'T1w' in path.name else 'synth')
            row = {
                key: round(float(value), 3) for key, value in differences(outcome, plain).items()
            }
            print(f'{path.name}, read as {outcome.contrast}: {row}')


def main() -> None:
    data_dir = common.parser(__doc__).parse_args().data_dir
    in_other_contrasts(data_dir)
    at_2_mm(data_dir)
    after_processing('aomic', aomic_heads(data_dir))
    after_processing('IXI validation scans', ixi_heads(data_dir))


if __name__ == '__main__':
    main()
