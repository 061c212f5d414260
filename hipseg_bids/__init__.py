"""Hippocampus segmentation, fusion and evaluation for BIDS data sets."""

__version__ = '0.3.0'
