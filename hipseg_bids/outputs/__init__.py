"""The record of each scan, the names of files, and the rule for what is kept."""
