"""Random heads for the locating network: posed, stripped, cut, lesioned and recoloured."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d

from hipseg_bids.imaging import locator_grids as grids
from hipseg_bids.imaging.grids import Grid
from hipseg_bids.training import fields as f
from hipseg_bids.training.pack import Item
from hipseg_bids.training.painting import draw_contrasts, draw_means, paint
from hipseg_bids.training.sources import Tissue


@dataclass(frozen=True)
class HeadBatch:
    image: Tensor
    coordinates: Tensor
    cranium: Tensor
    cranium_weight: Tensor  # only whole real heads define the intracranial volume
    turned: Tensor


class Heads:
    """Volumes of one kind, each with its affine from the template."""

    def __init__(self, items: list[Item]) -> None:
        shape = tuple(np.max([item.image.shape for item in items], axis=0))
        arrays = np.zeros((len(items), 2, *shape), np.uint8)
        for array, item in zip(arrays, items, strict=True):
            x, y, z = item.image.shape
            array[:, :x, :y, :z] = item.image, item.labels
        centring = Grid.centred(shape, 1.0).affine
        affines = np.array([centring @ np.linalg.inv(item.affine) for item in items])
        self.arrays = torch.tensor(arrays)
        self.affines = torch.tensor(affines, dtype=torch.float32)

    def draw(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Choose a volume for each sample, and give template ``points`` in its voxels."""
        chosen = torch.randint(len(self.arrays), (len(points),))
        affines = self.affines[chosen]
        voxels = f.transform(points, affines[:, :3, :3], affines[:, :3, 3])
        return self.arrays[chosen].float(), voxels


class HeadSampler:
    def __init__(self, items: dict[str, list[Item]]) -> None:
        self.real, self.maps = Heads(items['ixi_head']), Heads(items['map_head'])
        self.lesions = Heads(items['lesion'])

    def draw(self, count: int) -> HeadBatch:
        shape, real = grids.INPUT_GRID.shape, count * 5 // 8
        offsets, turned = _pose(count)
        points = offsets + f.constant(*grids.BRAIN_CENTRE_MNI)
        mirror = 1 - f.chance(count, 0.5) * f.constant(2, 0, 0)
        warped = points * mirror + 1.5 * f.elastic(count, shape, 10)
        heads = [self._real_heads(warped[:real]), self._painted_heads(warped[real:])]
        image, cranium, fluid = (torch.cat(parts) for parts in zip(*heads, strict=True))

        image = torch.lerp(image, fluid, self._lesions(warped) * cranium)
        stripped = f.chance(count, 0.3)
        kept = f.soft_step(f.blur(cranium, 0.7), f.uniform(count, 0.3, 0.8), 0.3)
        image = _acquire(image) * (1 - stripped * (1 - kept))
        covered = _field_of_view(points)
        headless = f.chance(count, 0.03)
        image = torch.lerp(image * covered, _no_head(count), headless)

        whole_real = (1 - stripped) * (torch.arange(count) < real).view(-1, 1, 1, 1, 1)
        return HeadBatch(
            image=_normalise(image),
            coordinates=avg_pool3d(offsets.movedim(-1, 1), 2) / grids.COORDINATE_UNIT_MM,
            cranium=avg_pool3d(cranium * covered, 2) * (1 - headless),
            cranium_weight=0.2 + 0.8 * whole_real,
            turned=turned,
        )

    def _real_heads(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = len(points)
        both = f.sample(*self.real.draw(points), zero_outside=True)
        image, cranium = both[:, :1], both[:, 1:] / 8
        image = 0.7 * image / (f.weighted_mean(image, cranium) + 1e-3)
        # Inverting the brain alone gives a real head the look of a T2w.
        inverted = f.chance(count, 0.2)
        t2_like = torch.lerp(image * f.uniform(count, 0.2, 1), (1.3 - image).relu(), cranium)
        fluid = f.uniform(count, 0.05, 0.45)
        return torch.lerp(image, t2_like, inverted), cranium, fluid + 0.7 * inverted

    def _painted_heads(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        arrays, voxels = self.maps.draw(points)
        means = draw_means(draw_contrasts(len(points), (0.35, 0.35, 0, 0.3)))
        tissues = arrays[:, :1]
        both = torch.cat([paint(tissues, means), tissues >= Tissue.FLUID], dim=1)
        both = f.sample(f.blur(both, 0.55), voxels, zero_outside=True)
        return both[:, :1], both[:, 1:], means[:, Tissue.FLUID].view(-1, 1, 1, 1, 1)

    def _lesions(self, points: Tensor) -> Tensor:
        count = len(points)
        shifted = points + 6 * torch.randn(count, 1, 1, 1, 3)
        strokes = f.sample(*self.lesions.draw(shifted), zero_outside=True)[:, :1]
        centres = torch.randn(count, 1, 1, 1, 3) * f.constant(40, 35, 25)
        distance = (points - centres).norm(dim=-1)[:, None]
        distance = distance + 4 * f.smooth_noise(count, points.shape[1:4], 6)
        balls = 1 - f.soft_step(distance, f.uniform(count, 15, 55), 5)
        return torch.maximum(strokes * f.chance(count, 0.25), balls * f.chance(count, 0.25))


def _pose(count: int) -> tuple[Tensor, Tensor]:
    """Draw template offsets for each voxel: as in a first pass, a later one, or a wrong header."""
    first = f.chance(count, 0.5).view(-1, 1)
    turned = f.chance(count, 0.16).view(-1, 1) * first
    angles = (2 * torch.rand(count, 3) - 1) * f.constant(50, 35, 35) * torch.rand(count, 1) ** 0.4
    angles = torch.lerp(3 * torch.randn(count, 3), angles, first) * math.pi / 180
    wrong = f.directions(count).view(-1, 3) * f.uniform(count, 0.45, 1).view(-1, 1) * math.pi
    rotation = f.rotations(torch.lerp(angles, wrong, turned))
    zoom = f.log_uniform(count, 0.92, 1.28).view(-1, 1) * (1 + 0.05 * torch.randn(count, 3))
    rough = torch.randn(count, 3) * f.constant(9, 15, 22) + f.constant(0, 4, -18)
    shift = torch.lerp(3 * torch.randn(count, 3), rough, first)
    points = f.centred_points(grids.INPUT_GRID.shape) * float(grids.INPUT_GRID.spacing[0])
    return f.transform(points, zoom[:, :, None] * rotation, shift), turned.view(-1, 1, 1, 1, 1)


def _acquire(image: Tensor) -> Tensor:
    count, shape = len(image), image.shape[2:]
    image = image.relu() ** f.normal(count, 0.25).exp()
    image = image * (f.uniform(count, 0, 0.3) * f.smooth_noise(count, shape, 24)).exp()
    image = f.blur(image, f.uniform(count, 0, 0.8) * f.chance(count, 0.3))
    floor = f.log_uniform(count, 0.002, 0.25)  # Rician noise averages to a raised background
    image = (image**2 + floor**2).sqrt() + 0.4 * floor * torch.randn_like(image)
    # MP2RAGE fills the air with mid-grey noise.
    air = (1 - f.soft_step(image, 0.15, 0.1)) * f.chance(count, 0.04)
    return torch.lerp(image, 0.5 + 0.06 * torch.randn_like(image), air)


def _field_of_view(points: Tensor) -> Tensor:
    """Cut the neck, the face or all but a slab; ``points`` are in the template."""
    count = len(points)

    def tilted(x: float, y: float, z: float) -> Tensor:
        direction = f.constant(x, y, z) + f.directions(count) * f.constant(0.08, 0.3, 0.3)
        return f.along(points, direction / direction.norm(dim=-1, keepdim=True))

    def outside(distance: Tensor, low: float, high: float, probability: float) -> Tensor:
        return f.soft_step(distance, f.uniform(count, low, high), 5) * f.chance(count, probability)

    height = tilted(0, 0, 1)
    slab = torch.lerp(height, tilted(0, 1, 0) + 15, f.chance(count, 0.4)) - f.normal(count, 22)
    cuts = [
        outside(-height, 35, 110, 0.45),
        outside(height, 40, 90, 0.15),
        outside(tilted(0, 0.7, -0.7), 55, 85, 0.25),
        outside(tilted(1, 0, 0).abs(), 60, 90, 0.15),
        outside(slab.abs(), 20, 55, 0.08),
    ]
    return 1 - torch.stack(cuts).amax(dim=0)


def _no_head(count: int) -> Tensor:
    shape = grids.INPUT_GRID.shape
    noise = f.blur(torch.randn(count, 1, *shape), f.log_uniform(count, 0.2, 5))
    noise = noise / noise.std(dim=f.SPACE, keepdim=True) + f.uniform(count, 0, 4)
    power = f.log_uniform(count, 2, 12)[..., None]
    reach = (f.centred_points(shape)[:, None].abs() ** power).sum(dim=-1) ** (1 / power[..., 0])
    return noise.relu() * (reach < f.uniform(count, 10, 30))


def _normalise(image: Tensor) -> Tensor:
    foreground = (image > image.mean(dim=f.SPACE, keepdim=True)).float()
    scale = (f.weighted_mean(image, foreground) + 1e-6) * f.normal(len(image), 0.12).exp()
    return (image / scale).clamp(0, grids.INTENSITY_LIMIT)
