"""The segmenters that ship with the app. Each module defines ``SEGMENTER``."""
