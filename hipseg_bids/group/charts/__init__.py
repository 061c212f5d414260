"""The figures of those analyses whose results have types of their own."""
