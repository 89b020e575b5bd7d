"""Regression: the chain rule through design matrices, on the same row terms as any other fit."""
