"""A family and a sample as a function to maximise, in coordinates that suit a solver."""
