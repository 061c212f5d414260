"""Reference curves: the volumes of healthy people by age, sex and head size.

The mean of a log volume is linear in age, sex and log head size, and bends down with the square
of the years past 40. A volume is normal about that mean, with a coefficient of variation that is
linear in age. Asymmetry has the same model without logarithms and without head size.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from msgspec import Struct

from hipseg_bids.labels import HEMIS, STRUCTURES, Region
from hipseg_bids.measures.quality import asymmetry

TOTAL, ASYMMETRY = 'total', 'asymmetry'
MEASURES = (*HEMIS, TOTAL, ASYMMETRY)
Measure = tuple[str, str]  # a structure, and one of MEASURES
ALL_MEASURES = tuple((structure, name) for structure in STRUCTURES for name in MEASURES)
SEX_CODES = {'F': -0.5, 'M': 0.5}
AGE, BEND, SEX, HEAD = range(1, 5)  # the columns of a design, after its constant
BEND_YEARS, USUAL_HEAD_MM3 = 40, 1.45e6
TRIMMED_SDS = 3.0  # a reference person beyond this is taken for a faulty outline
SCANNER_SD = 0.02  # an allowance for what another scanner or another day does to a measure


class HeadUse(StrEnum):
    """How head size enters a curve."""

    COVARIATE = 'covariate'
    RATIO = 'ratio'  # volume over head size, which scaling a scan does not change
    NONE = 'none'


@dataclass(frozen=True)
class Conditions:
    """What a volume is expected from. The age is in years, and the sex F, M or None."""

    age: float
    sex: str | None = None
    head_mm3: float | None = None
    scaled: bool = False  # whether the scan was scaled to a template
    voxel_mm: float = 1.0

    def head_use(self, name: str) -> HeadUse:
        """Choose the curve for the measure ``name``."""
        if name == ASYMMETRY or self.head_mm3 is None:
            return HeadUse.NONE
        return HeadUse.RATIO if self.scaled else HeadUse.COVARIATE

    @property
    def design(self) -> np.ndarray:
        """Give the row of the design. An unknown sex or head size stands in the middle."""
        decades = (self.age - BEND_YEARS) / 10
        head = math.log((self.head_mm3 or USUAL_HEAD_MM3) / USUAL_HEAD_MM3)
        return np.array([1, decades, max(decades, 0) ** 2, SEX_CODES.get(str(self.sex), 0), head])

    @property
    def coarseness(self) -> float:
        """Give 0 for voxels of 1 mm or less, rising to 1 at 2 mm."""
        return min(max(self.voxel_mm - 1, 0.0), 1.0)


@dataclass(frozen=True)
class Expectation:
    """The normal distribution of one measure under given conditions."""

    mean: float
    sd: float
    mean_error: float  # the standard error of the mean, with the allowance for scanners, in SDs
    people: int

    def z(self, value: float) -> float:
        """Give the number of SDs by which ``value`` exceeds the mean."""
        return (value - self.mean) / self.sd

    def z_error(self, z: float) -> float:
        """Give the standard error of a z score."""
        return math.sqrt(self.mean_error**2 + z**2 / (2 * self.people))


class Curve(Struct):
    """The coefficients of one measure's mean, and of its spread against age."""

    mean: list[float]
    spread: list[float]


class Curves(Struct):
    """The curves of one use of head size, by names such as ``hippocampus L``."""

    leverage: list[list[float]]  # the inverse of the design's cross product
    curves: dict[str, Curve]


class Norms(Struct, kw_only=True):
    """The reference of one method with one set of weights."""

    name: str
    method: str
    weights: str  # the digest that ends the method's version
    head_template: str  # the digest of the file with which head sizes were measured
    people: int
    scanned: int  # those of them whom the method itself measured
    ages: tuple[int, int]  # the youngest and the oldest, in completed years
    head_mm3: tuple[float, float]  # the smallest and the largest
    coarse_bias: dict[str, float]  # by structure, the log of its volume at 2 mm over that at 1 mm
    models: dict[HeadUse, Curves]

    def expect(self, measure: Measure, conditions: Conditions) -> Expectation:
        """Give what is expected of healthy people: mm³, or for asymmetry 2 (L - R) / (L + R)."""
        (structure, name), row = measure, conditions.design
        model = self.models[conditions.head_use(name)]
        curve = model.curves[' '.join(measure)]
        mean, spread = float(row @ curve.mean), float(row[:BEND] @ curve.spread)
        if conditions.sex not in SEX_CODES:
            spread = math.hypot(spread, curve.mean[SEX] / 2)
        error = math.sqrt(row @ model.leverage @ row + (SCANNER_SD / spread) ** 2)
        if name == ASYMMETRY:
            return Expectation(mean, spread, error, self.people)
        mm3 = math.exp(mean + conditions.coarseness * self.coarse_bias[structure])
        return Expectation(mm3, spread * mm3, error, self.people)


def covers(ages: tuple[int, int], age: float) -> bool:
    """Tell whether ``age`` lies in a range of completed years."""
    return ages[0] <= math.floor(age) <= ages[1]


def sides_of(name: str) -> tuple[str, ...]:
    """List the sides on which the measure ``name`` rests."""
    return (name,) if name in HEMIS else HEMIS


def value_of(measure: Measure, volumes: Mapping[Region, float]) -> float:
    """Work out a measure from the volumes of its sides, in mm³."""
    structure, name = measure
    sides = [volumes[hemi, structure] for hemi in sides_of(name)]
    return asymmetry(*sides) if name == ASYMMETRY else sum(sides)


def fit_curves(
    conditions: Sequence[Conditions], volumes: Sequence[Mapping[Region, float]]
) -> dict[HeadUse, Curves]:
    """Fit every curve to healthy people and their volumes in mm³."""
    design, models = np.array([each.design for each in conditions]), {}
    for use in HeadUse:
        free = design * [1, 1, 1, 1, use is HeadUse.COVARIATE]
        curves = {
            ' '.join(measure): _fit_curve(
                free,
                np.array([value_of(measure, each) for each in volumes]),
                design[:, HEAD] if use is HeadUse.RATIO else None,
                logged=measure[1] != ASYMMETRY,
            )
            for measure in ALL_MEASURES
            if measure[1] != ASYMMETRY or use is HeadUse.NONE
        }
        models[use] = Curves(np.linalg.pinv(free.T @ free).round(6).tolist(), curves)
    return models


def _fit_curve(
    design: np.ndarray, values: np.ndarray, log_head: np.ndarray | None, *, logged: bool
) -> Curve:
    target = np.log(values) if logged else values
    target = target if log_head is None else target - log_head
    kept = np.ones(len(values), bool)
    for _ in range(2):  # the second fit leaves out what the first found far off
        rows = design[kept]
        mean = np.linalg.lstsq(rows, target[kept], rcond=None)[0]
        if logged:  # least squares finds the geometric mean
            mean[0] += math.log(np.exp(target[kept] - rows @ mean).mean())
        residuals = np.expm1(target - design @ mean) if logged else target - design @ mean
        spread = np.linalg.lstsq(rows[:, :BEND], np.abs(residuals[kept]), rcond=None)[0]
        scores = residuals / (design[:, :BEND] @ spread)
        sd = scores[kept].std(ddof=design.shape[1])
        kept = np.abs(scores) < TRIMMED_SDS * sd
    mean[HEAD] += log_head is not None
    return Curve(mean.round(6).tolist(), (sd * spread).round(6).tolist())
