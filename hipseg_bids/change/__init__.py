"""Change between a person's visits, measured on each pair of scans together."""
