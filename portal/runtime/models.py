from django.db import models


class Purge(models.Model):
    """Keys in Redis that belonged to something deleted, and have yet to be removed."""

    owner = models.CharField(max_length=100)
    patterns = models.JSONField()
    deleted = models.DateTimeField(auto_now_add=True)
