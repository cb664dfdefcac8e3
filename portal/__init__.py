"""The Django project, its command line and its workers."""
