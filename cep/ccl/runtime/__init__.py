"""The engine, and the stages and state of a running query."""
