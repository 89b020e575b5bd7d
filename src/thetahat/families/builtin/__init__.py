"""The built-in families, a file for each or for close kin. A file is imported when first needed."""
