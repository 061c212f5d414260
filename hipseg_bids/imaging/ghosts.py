"""Finding a ghost: a copy of the head that is shifted along one axis of the scan.

A shifted copy makes the power spectrum of every line along that axis ripple, so it shows as a
peak in the cepstrum, as an echo does in sound.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import Polynomial

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.image_quality import probe_voxels

LINES = 64
BAND = (0.02, 0.25)  # in cycles per mm; beyond it, noise or a scanner's filter rules the spectrum
MIN_FREQUENCIES = 16
MIN_SHIFT_MM = 6.0
MAX_RIPPLE = 1.5  # in log power, so that no single frequency decides


def ghost_strength(scan: Volume, std2anat_xfm: np.ndarray) -> float:
    """Measure the clearest shifted copy of the head.

    Parameters
    ----------
    scan
        The image on the grid on which it was acquired.
    std2anat_xfm
        The affine from the template to the scan.

    Returns
    -------
    float
        For a single ghost, about the brightness of the fainter copy as a share of the other's.
        Scans without one give under 0.1.
    """
    voxels = probe_voxels(scan, std2anat_xfm)
    voxels = voxels[:: len(voxels) // LINES]
    voxels = voxels[((voxels >= 0) & (voxels < scan.data.shape)).all(axis=1)]
    return max(
        _echo(np.moveaxis(scan.data, axis, -1)[tuple(np.delete(voxels, axis, 1).T)], spacing)
        for axis, spacing in enumerate(scan.grid.spacing)
    )


def _echo(lines: np.ndarray, spacing: float) -> float:
    """Give the highest peak in the cepstrum of ``lines``, which has the shape (lines, voxels)."""
    size = lines.shape[1]
    frequencies = np.fft.rfftfreq(size, spacing)
    band = (frequencies > BAND[0]) & (frequencies < BAND[1])
    power = (np.abs(np.fft.rfft(lines.astype(float))[:, band]) ** 2).sum(axis=0)
    if band.sum() < MIN_FREQUENCIES or not power.any():
        return 0.0
    level, ripple = np.log(power + 1e-9 * power.max()), np.zeros(len(band))
    ripple[band] = level - Polynomial.fit(frequencies[band], level, 3)(frequencies[band])
    # The cepstrum is sampled every half voxel, since a ghost may lie between two voxels.
    cepstrum = np.fft.irfft(ripple.clip(-MAX_RIPPLE, MAX_RIPPLE), 2 * size) * size / band.sum()
    return float(cepstrum[round(2 * MIN_SHIFT_MM / spacing) : size + 1].max())
