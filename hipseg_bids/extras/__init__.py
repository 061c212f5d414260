"""What is added to the masks of a scan."""
