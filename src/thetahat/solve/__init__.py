"""Maximise a batch of smooth functions inside boxes. Nothing here knows what they mean."""
