"""A component with a ledger file runs only on workers that have the ledgers' folder in which it began."""

from functools import cached_property
from pathlib import Path

from bus.certified.ledger import read_ledger_id
from bus.certified.settings import Certification
from portal.certified.models import Correspondent
from portal.core.db.notices import announce_configuration_change
from portal.core.installation import host_name, ledgers_folder, storage_id
from portal.runtime.component import Pin


class Pins:
    """As they are at the first question. It asks SQL once, and only if some component is certified."""

    @cached_property
    def _known(self) -> dict[str, Correspondent]:
        return {row.component: row for row in Correspondent.objects.defer("senders")}

    def correspondent(self, component: str, settings: Certification | None) -> Correspondent | None:
        """If it has used the ledger file that these settings name."""
        if not (settings and settings.file and (row := self._known.get(component))):
            return None
        return row if row.name == settings.name and row.ledger.endswith(settings.file.lstrip("~")) else None

    def pin(self, component: str, settings: Certification | None) -> Pin | None:
        row = self.correspondent(component, settings)
        return Pin(row.storage, row.host) if row else None


def claim_ledgers() -> None:
    """Release 0.1.0 noted only a host name. The first worker that finds such a ledger ties it to its storage."""
    for row in Correspondent.objects.filter(storage="").exclude(ledger=""):
        places = (Path(row.ledger), ledgers_folder() / Path(row.ledger).name)
        if row.host == host_name() or row.ledger_id in map(read_ledger_id, places):
            Correspondent.objects.filter(pk=row.pk, storage="").update(storage=storage_id(), host=host_name())
            announce_configuration_change()
