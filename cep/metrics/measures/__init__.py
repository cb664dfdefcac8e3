"""Metric functions, and the summaries that they keep for each node."""
