"""Grey matter, white matter and CSF by unified segmentation (Ashburner and Friston 2005)."""
