from django.db import models
from django.utils import timezone


class Origin(models.Model):
    """One way by which values have ever come into a column. It outlives its definition, as the values do."""

    # Of all that an Edge holds, apart from its words for people.
    digest = models.CharField(max_length=32, unique=True)
    holder = models.CharField(max_length=120)
    column = models.TextField()
    source = models.CharField(max_length=120, blank=True)
    path = models.JSONField(default=list)
    subject = models.TextField(blank=True)
    form = models.CharField(max_length=16)
    doubt = models.TextField(blank=True)
    holder_label = models.TextField("in")
    source_label = models.TextField("from", blank=True)
    recorded = models.DateTimeField(default=timezone.now)
    # An admin has said that, for all the doubt, the column holds what its name says.
    is_trusted = models.BooleanField("trusted", default=False)

    class Meta:
        ordering = ["holder_label", "column", "pk"]
        verbose_name = "column origin"

    def __str__(self) -> str:
        return f"{self.column} of {self.holder_label}"
