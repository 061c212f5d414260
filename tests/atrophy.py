"""Atrophy of known size, simulated in a real scan."""

import numpy as np
from scipy import fft, ndimage

from hipseg_bids.imaging.grids import Volume
from hipseg_bids.imaging.patches import bounding_window, padded

MARGIN_MM = 22


def scaling_field(mask, spacing):
    """Scale the structure and its surroundings about its centre, fading out over a centimetre."""
    distance = ndimage.distance_transform_edt(~mask, spacing)
    weight = np.exp(-0.5 * ((distance - 2).clip(0) / 5) ** 2)
    centre = np.reshape(ndimage.center_of_mass(mask), (3, 1, 1, 1))
    return (np.indices(mask.shape) - centre) * weight / 3


def tissue_field(mask, spacing):
    """Shrink the structure alone; its surroundings follow it, and keep their own volume."""
    return _field_with_divergence(mask.astype(float), spacing)


def fluid_field(mask, spacing):
    """Shrink the structure alone, while the three millimetres round it widen by as much."""
    shell = (ndimage.distance_transform_edt(~mask, spacing) <= 3) & ~mask
    return _field_with_divergence(mask - shell * mask.sum() / shell.sum(), spacing)


def _field_with_divergence(divergence, spacing):
    axes = (2 * np.pi * fft.fftfreq(*each) for each in zip(divergence.shape, spacing, strict=True))
    waves = np.array(np.meshgrid(*axes, indexing='ij'))
    spectrum = fft.fftn(ndimage.gaussian_filter(divergence, 0.5))
    potential = -1j * spectrum / ((waves**2).sum(axis=0) + 1e-12)
    field = fft.ifftn(waves * potential, axes=(1, 2, 3)).real
    inner = ndimage.distance_transform_edt(np.pad(np.ones(divergence.shape), 1), spacing)
    fade = ((inner[1:-1, 1:-1, 1:-1] - 1) / 10).clip(0, 1)
    return field * fade / np.reshape(spacing, (3, 1, 1, 1))


FIELDS = {'scaling': scaling_field, 'tissue': tissue_field, 'fluid': fluid_field}


def shrink(scan, mask, percent, kind='scaling'):
    """Take ``percent`` of the volume of ``mask``, which is on the scan's grid, out of ``scan``.

    Returns
    -------
    scan : Volume
    mask : ndarray
        The share of each voxel that the smaller structure fills.
    """
    spacing = scan.grid.spacing
    window = padded(bounding_window(mask), np.ceil(MARGIN_MM / spacing), mask.shape)
    inside, voxels = mask[window], np.indices(mask[window].shape)
    field, size = FIELDS[kind](inside, spacing), percent / 100
    for _ in range(6):
        shares = ndimage.map_coordinates(inside.astype(float), voxels + size * field, order=3)
        size *= percent / (100 - 100 * shares.sum() / inside.sum())
    data, after = scan.data.astype(np.float32), np.zeros(mask.shape, np.float32)
    data[window] = ndimage.map_coordinates(data[window], voxels + size * field, mode='nearest')
    after[window] = shares
    return Volume(data, scan.affine), after
