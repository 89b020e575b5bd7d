"""From a matrix, or a table and a formula, to a design: a named column for each term."""
