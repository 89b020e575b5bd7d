"""What `regress` takes and what it returns."""
