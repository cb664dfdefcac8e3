from django.db import models
from django.utils import timezone

from portal.traffic.models import LOCAL_BUS, Bus


class Recording(models.Model):
    """Messages on disk, in segments."""

    EVIDENCE = "evidence"

    name = models.CharField(max_length=200)
    purpose = models.CharField(max_length=16)
    # Its syntax and its Protobuf schemas apply to the messages.
    bus = models.ForeignKey(Bus, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def bus_name(self) -> str:
        return self.bus.name if self.bus else LOCAL_BUS


class Segment(models.Model):
    """A file of log entries, with the sequence numbers from `first` up to `end`. It outlives its recording."""

    recording = models.ForeignKey(Recording, models.SET_NULL, null=True, related_name="+")
    first = models.BigIntegerField()
    end = models.BigIntegerField()
    earliest_us = models.BigIntegerField()
    latest_us = models.BigIntegerField()
    size_bytes = models.BigIntegerField()
    file = models.CharField(max_length=200)

    class Meta:
        indexes = [
            models.Index(fields=["recording", "end"], name="segments_by_number"),
            models.Index(fields=["recording", "latest_us"], name="segments_by_time"),
        ]
