"""The group analyses. Each gives a section of the report, or says what it would need."""
