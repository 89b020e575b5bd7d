"""The checked sample: values, censoring, truncation, weights and groups."""
