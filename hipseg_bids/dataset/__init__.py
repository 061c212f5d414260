"""Finding inputs, and naming, writing and reading derivatives."""
