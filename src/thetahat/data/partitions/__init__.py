"""Rows that are not in memory: files that are scanned, and Dask collections."""
