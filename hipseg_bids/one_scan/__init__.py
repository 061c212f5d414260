"""What ``hipseg-scan`` adds round the two levels: from its input to a data set, and one page."""
