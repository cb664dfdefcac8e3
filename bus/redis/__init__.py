"""Connections to Busboard's own Redis."""
