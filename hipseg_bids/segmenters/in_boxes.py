"""What the built-in segmenters share: from probabilities in each box to labels on the scan."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from hipseg_bids.data import DATA_DIR, VOLUME_FACTORS, volume_factors
from hipseg_bids.errors import DataError
from hipseg_bids.imaging.boxes import VIEW_SHAPE, Box, central_window
from hipseg_bids.imaging.grids import Grid, Volume, Window
from hipseg_bids.imaging.interpolation import resample
from hipseg_bids.imaging.networks import run_network
from hipseg_bids.imaging.patches import NOWHERE, Patch, bounding_window, most_probable, padded
from hipseg_bids.imaging.scans import Scan
from hipseg_bids.labels import AMYGDALA, HIPPOCAMPUS, LABELS
from hipseg_bids.measures.fluid import cavities, weighed_by_brightness
from hipseg_bids.measures.quality import wrong_contrast
from hipseg_bids.measures.results import Segmentation
from hipseg_bids.segmenters.base import Segmenter
from hipseg_bids.versions import model_version

HALO = 0.1  # probabilities within this of 0 or 1 count as certain
ISLAND_SHARE = 0.15
MIN_COVERAGE = 0.2


@dataclass(frozen=True)
class Opinion:
    """Probabilities in a box, and where the hippocampus's head is if the method knows."""

    affine: np.ndarray
    hippocampus: np.ndarray
    amygdala: np.ndarray
    anterior: np.ndarray | None = None

    def image(self, box: Box) -> np.ndarray:
        """Give the intensities of the part of ``box`` that the opinion is about."""
        corner = np.rint(np.linalg.solve(box.affine, self.affine)[:3, 3]).astype(int)
        return box.data[tuple(map(slice, corner, corner + self.hippocampus.shape))]

    def in_t1w(self, box: Box) -> Opinion:
        """Weigh the hippocampus by the brightness of ``box``, in which fluid is dark."""
        return replace(self, hippocampus=weighed_by_brightness(self.image(box), self.hippocampus))


class BoxSegmenter(Segmenter):
    """A segmenter that works on each side's box in turn."""

    data_file: str

    def __init__(self, data_dir: Path = DATA_DIR) -> None:
        self.weights, self.calibration = data_dir / self.data_file, data_dir / VOLUME_FACTORS

    @property
    def version(self) -> str:
        return model_version('locator.onnx', str(self.weights), str(self.calibration))

    @abstractmethod
    def label_box(self, box: Box, threads: int = 1) -> Opinion:
        """Give probabilities for one side, which are zero outside the scan."""

    def check_contrast(self, scan: Scan) -> None:
        """Refuse an image whose contrast the method does not know, whatever its name says."""
        if scan.contrast and scan.contrast not in self.contrasts:
            raise DataError(wrong_contrast(scan.contrast))

    def segment(self, scan: Scan, threads: int = 1) -> Segmentation:
        if scan.problem:
            raise DataError(scan.problem)
        self.check_contrast(scan)
        opinions = {
            hemi: self.label_box(box.without_enhancement() if scan.enhanced else box, threads)
            for hemi, box in scan.boxes.items()
            if box.coverage > MIN_COVERAGE
        }
        if not opinions:
            raise DataError('both hippocampi lie outside the field of view')
        probabilities, reported, doubts = {}, {}, {}
        factors = volume_factors(self.calibration)[self.data_file]
        for hemi, opinion in opinions.items():
            tissue = np.ones(opinion.hippocampus.shape, bool)
            if scan.contrast == 'T1w':
                tissue = ~cavities(opinion.image(scan.boxes[hemi]), opinion.hippocampus)
                opinion = opinion.in_t1w(scan.boxes[hemi])
            doubts[hemi] = doubt(opinion.hippocampus, tissue)
            for structure, raw in (HIPPOCAMPUS, opinion.hippocampus), (AMYGDALA, opinion.amygdala):
                probability = Volume(without_islands(raw * tissue), opinion.affine)
                probabilities[LABELS[hemi, structure]] = _on_grid(probability, scan.grid)
                shares = partial_volume(probability.data) * factors[structure]
                reported[hemi, structure] = float(shares.sum())
                if structure == HIPPOCAMPUS and opinion.anterior is not None:
                    reported[hemi, 'head'] = float(shares[opinion.anterior > 0.5].sum())
                    reported[hemi, 'body'] = float(shares[opinion.anterior <= 0.5].sum())
        labels = most_probable(probabilities)
        parts = self._divide(labels, opinions, scan) if self.parts else None
        soft = {hemi: probabilities[LABELS[hemi, HIPPOCAMPUS]] for hemi in opinions}
        return Segmentation(labels, parts, reported, doubts, probabilities=soft)

    def _divide(self, labels: Patch, opinions: dict[str, Opinion], scan: Scan) -> Patch:
        parts = np.zeros_like(labels.data)
        for hemi, opinion in opinions.items():
            assert opinion.anterior is not None
            mask = labels.select(LABELS[hemi, HIPPOCAMPUS])
            anterior = Volume(opinion.anterior, opinion.affine)
            head = resample(anterior, scan.grid.cropped(mask.window)) > 0.5
            values = np.where(head, self.parts[hemi, 'head'], self.parts[hemi, 'body'])
            parts += Patch((values * mask.data).astype('u1'), mask.window).within(labels.window)
        return Patch.around(parts, labels.window)


def view_with_network(weights: Path, box: Box, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Give a network's probabilities and their affine, looking again if the view cut them off."""
    window = central_window(box.data.shape, VIEW_SHAPE)
    output = _view(weights, box, window, threads)
    found = bounding_window(output[0] > 0.5)
    if any(_cut_axes(found)):
        found = bounding_window(without_islands(output[0]) > 0.5)
    if any(cut := _cut_axes(found)):
        starts = [
            int(
                np.clip(view.start + is_cut * (part.start + part.stop - size) // 2, 0, room - size)
            )
            for view, part, size, room, is_cut in zip(
                window, found, VIEW_SHAPE, box.data.shape, cut, strict=True
            )
        ]
        window = tuple(slice(a, a + size) for a, size in zip(starts, VIEW_SHAPE, strict=True))
        output = _view(weights, box, window, threads)
    return output, box.grid.cropped(window).affine


def _cut_axes(found: Window) -> list[bool]:
    """Tell on which axes a mask that fills ``found`` reaches the edge of the view."""
    sides = zip(found, VIEW_SHAPE, strict=True)
    return [part.stop > 0 and (part.start == 0 or part.stop == size) for part, size in sides]


def _on_grid(probability: Volume, grid: Grid) -> Patch:
    """Interpolate on the part of ``grid`` where the probability can be over one half."""
    likely = bounding_window(probability.data > 0.5)
    if likely == NOWHERE:
        return Patch(np.zeros((0, 0, 0), np.float32), NOWHERE)
    near = probability.cropped(padded(likely, 1, probability.data.shape))
    window = grid.window_around(near.grid.corners())
    return Patch(resample(near, grid.cropped(window), zero_outside=True), window)


def _view(weights: Path, box: Box, window: Window, threads: int) -> np.ndarray:
    return run_network(weights, box.standardised(window), threads) * box.covered[window]


def without_islands(probability: np.ndarray) -> np.ndarray:
    """Keep the large connected pieces with their soft edges; a thin hippocampus may break."""
    kept = np.zeros_like(probability)
    window = bounding_window(probability > 0.5)
    if window[0].stop:
        window = padded(window, 2, probability.shape)
        pieces, _ = ndimage.label(probability[window] > 0.5, np.ones((3, 3, 3)))
        sizes = np.bincount(pieces.ravel())
        sizes[0] = 0
        large = (sizes >= ISLAND_SHARE * sizes.max())[pieces]
        kept[window] = probability[window] * (
            ndimage.maximum_filter(large, 5) & (large | ~pieces.astype(bool))
        )
    return kept


def partial_volume(probability: np.ndarray) -> np.ndarray:
    """Give the share of each voxel that is inside, leaving out the faint halo."""
    return np.clip((probability - HALO) / (1 - 2 * HALO), 0, 1)


def doubt(probability: np.ndarray, kept: np.ndarray | bool = True) -> float:
    """Give one minus the Dice that the ``kept`` mask would have if the probabilities held."""
    inside = (probability > 0.5) & kept
    return float(1 - 2 * probability[inside].sum() / (probability.sum() + inside.sum() + 1e-6))
