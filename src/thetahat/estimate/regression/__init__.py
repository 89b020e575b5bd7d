"""The estimate of a regression, and its verdict."""
