"""The ways to SQL and Redis."""
