"""Search a surface, and close the search with a verdict."""
