"""Messages and how they travel. Loads neither Django nor Celery."""
