"""A folder or zip of DICOM: its files, its patient, its series, and converting one of them."""
