"""Statistics: tables in, tables out. What is undefined is NaN, or raises UndefinedError."""
