"""A traced density as SymPy, and the algebra done on it. Importing any of it imports SymPy."""
