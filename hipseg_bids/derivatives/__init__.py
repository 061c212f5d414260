"""Turning assessments into the files of the output folder, and back."""
