"""Overlap, distance, volume, STAPLE and quality: arrays in, numbers out. No file is read."""
