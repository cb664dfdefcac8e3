"""Checks a SELECT against the streams, and chooses what runs it."""
