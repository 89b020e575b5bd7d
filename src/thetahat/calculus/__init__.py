"""Trace NumPy functions into graphs, differentiate them, and split them into programs."""
