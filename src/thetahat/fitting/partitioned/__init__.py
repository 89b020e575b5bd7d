"""The verbs on rows that are not in memory."""
