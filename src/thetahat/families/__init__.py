"""Families of distributions: what each declares, and the laws themselves."""
