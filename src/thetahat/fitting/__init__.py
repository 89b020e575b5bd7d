"""The public verbs, and the `Fit` that they return."""
