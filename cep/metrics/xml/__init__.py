"""A metric schema as XML."""
