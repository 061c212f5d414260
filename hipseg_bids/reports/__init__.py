"""Figures and pages. Each page is one file that needs no network."""
