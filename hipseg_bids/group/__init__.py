"""From the records of a cohort to its tables and analyses."""
