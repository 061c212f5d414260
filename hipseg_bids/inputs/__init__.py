"""Scans, visits, participant tables, tracings and lesion masks. Nothing here writes."""
