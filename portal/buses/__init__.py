"""A bus's settings, its bridge, and publishing to it."""
