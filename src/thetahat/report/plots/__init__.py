"""Pictures in Matplotlib. Each kind is a record of plain numbers that can draw itself on one pair of axes."""
