from typing import Any

from django.db import models

from portal.core.db.validators import validate_name


class Dashboard(models.Model):
    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    title = models.CharField(max_length=100, blank=True)
    owner = models.CharField(max_length=200, blank=True)
    range_seconds = models.PositiveIntegerField(default=3600)
    home = models.BooleanField(default=False)
    # As specs.Panel describes them.
    panels = models.JSONField(default=list, blank=True)
    version = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        self.version += 1
        super().save(**options)
