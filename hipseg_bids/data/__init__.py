"""Weights and priors, all made by :mod:`hipseg_bids.training`."""

import json
from functools import cache
from pathlib import Path

DATA_DIR = Path(__file__).parent
VOLUME_FACTORS = 'volume_factors.json'


@cache
def dice_models() -> dict[str, list[float]]:
    """Give the coefficients of each model that predicts Dice, by the model's name."""
    return json.loads((DATA_DIR / 'dice_models.json').read_bytes())


@cache
def volume_factors(path: Path) -> dict[str, dict[str, float]]:
    """Read what scales a sum of partial volumes, by file of weights and by structure."""
    return json.loads(path.read_bytes())
