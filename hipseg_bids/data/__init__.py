"""Weights and priors, all made by :mod:`hipseg_bids.training`."""

from pathlib import Path

DATA_DIR = Path(__file__).parent
