"""A user's own function of named parameters as a surface, with the best derivatives to be had."""
