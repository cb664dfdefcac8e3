from django.db import models


class Correspondent(models.Model):
    """What is known of a component's ledger. The component keeps it current."""

    # Such as adapter:billing.
    component = models.CharField(max_length=100, unique=True)
    name = models.CharField(max_length=64)
    bus = models.CharField(max_length=64)
    ledger = models.CharField(max_length=1000, blank=True)
    host = models.CharField("machine", max_length=255, help_text="Where its ledger was last used.")
    # The id of the ledgers' folder. It runs only on workers that have that one.
    storage = models.CharField(max_length=32, blank=True, db_default="", default="")
    ledger_id = models.CharField(max_length=16, blank=True)
    # The broker's stream that it uses in place of Busboard's own protocol.
    durable_stream = models.CharField(max_length=255, blank=True)
    # bus.certified.sender.ListenerStatus, each as a mapping.
    listeners = models.JSONField(default=list)
    senders = models.JSONField(default=list)
    uncertified = models.BigIntegerField(default=0)
    # Listeners that an admin has removed, until the component has done so.
    removing = models.JSONField(default=list)
    # Its program does not run, but sends what the ledger still owes.
    is_delivering = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["name", "component"]

    def __str__(self) -> str:
        return self.name

    @property
    def backlog(self) -> dict[str, int]:
        """How many messages each listener has not confirmed."""
        return {each["name"]: each["unconfirmed"] for each in self.listeners if each["unconfirmed"]}
