from django.db import models


class Demo(models.Model):
    """The demo runs while this table has a row."""

    started = models.DateTimeField(auto_now_add=True)
