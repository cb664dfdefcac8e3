from django.db import models


class Correspondent(models.Model):
    """What is known of a component's ledger. The component keeps it current."""

    # Such as adapter:billing.
    component = models.CharField(max_length=100, unique=True)
    name = models.CharField(max_length=64)
    bus = models.CharField(max_length=64)
    ledger = models.CharField(max_length=1000, blank=True)
    host = models.CharField(
        "machine", max_length=255, help_text="It runs only there, since its ledger is there."
    )
    ledger_id = models.CharField(max_length=16, blank=True)
    # The broker's stream that it uses in place of Busboard's own protocol.
    durable_stream = models.CharField(max_length=255, blank=True)
    # bus.certified.sending.ListenerStatus, each as a mapping.
    listeners = models.JSONField(default=list)
    senders = models.JSONField(default=list)
    uncertified = models.BigIntegerField(default=0)
    # Listeners that an admin has removed, until the component has done so.
    removing = models.JSONField(default=list)

    class Meta:
        ordering = ["name", "component"]

    def __str__(self) -> str:
        return self.name
