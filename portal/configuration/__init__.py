"""Configuration as YAML: `apply` and `export`."""
