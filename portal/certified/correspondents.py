"""A component's correspondent: where its ledger is, and what the pages know of it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from django.db import transaction

from bus.certified.frames import refusal_to_label
from bus.certified.receiver import Positions
from bus.certified.settings import Certification, CertifiedError
from bus.certified.transport import CertifiedTransport
from bus.uninterrupted import uninterrupted
from portal.buses.models import Bus
from portal.certified.members import Member, members
from portal.certified.models import Correspondent
from portal.certified.services import REMOVALS
from portal.core.db.connections import in_thread
from portal.core.db.notices import LOOK_SECONDS, announce_configuration_change, watching, woken
from portal.core.installation import host_name, ledgers_folder, storage_id
from portal.core.together import accompanied
from portal.runtime.component import Context

_REPORT_SECONDS = 1


def refusal_to_certify(bus: Bus) -> str | None:
    if refusal := refusal_to_label(bus.bus_kind):
        return refusal
    if not bus.writable:
        return f"bus {bus} is read-only, and even a certified listener sends confirmations; make it writable"
    return None


def ledger_path(settings: Certification) -> str:
    return str(ledgers_folder() / Path(settings.file).expanduser()) if settings.file else ""


def _known(component: str, settings: Certification) -> Correspondent:
    row = Correspondent.objects.filter(component=component).first() or Correspondent(component=component)
    if not (settings.ledger and (row.name, row.ledger) == (settings.name, settings.ledger)):
        return Correspondent(pk=row.pk, component=component, ledger=settings.ledger, storage=storage_id())
    if row.storage != storage_id():
        raise CertifiedError(f"its ledger is in another data folder, which was last used on {row.host}")
    if not Path(row.ledger).exists():
        raise CertifiedError(
            f"the ledger {row.ledger} is gone; restore it, or delete the correspondent in the admin pages "
            "to start afresh without what it held"
        )
    return row


def _save(row: Correspondent) -> None:
    """Of a known one, what users ask of it is left as it is now."""
    row.save(update_fields=None if row._state.adding else ["bus", "host", "ledger_id"])
    announce_configuration_change()


async def _expected_listeners(bus: Bus, own_name: str) -> dict[str, list[str]]:
    """The installation's own, so that it does not matter which of the two starts first."""

    def read() -> list[tuple[Member, Sequence[str]]]:
        on_bus = (each for each in members() if each.bus == bus.name and each.settings.name != own_name)
        return [(each, each.patterns()) for each in on_bus if each.settings.request_old]

    expected, durable = {}, bus.bus_kind.durable_delivery
    for member, patterns in await in_thread(read) if bus.pk else ():
        with suppress(CertifiedError):  # it does not run, and says why
            # An adapter that reads the broker's stream confirms nothing to senders.
            if patterns and not (
                durable
                and member.kind == "adapter"
                and await durable.stream_taking(bus.connection_options(), patterns[0])
            ):
                expected[member.settings.name] = list(patterns)
    return expected


async def _check_redis(context: Context) -> None:
    if not (await context.redis.info("persistence")).get("aof_enabled"):
        raise CertifiedError(
            "certified delivery needs Redis to keep its data; unset BUSBOARD_REDIS_PERSISTENCE, "
            "or give your own Redis `appendonly yes` and `appendfsync always`"
        )


class Holder:
    def __init__(self, transport: CertifiedTransport, row: Correspondent, context: Context) -> None:
        self.transport, self.row, self._context = transport, row, context
        self._uncertified_before, self._reported = row.uncertified, dict[str, Any]()
        self._unheard = 0

    async def use_stream(self, stream: str) -> None:
        self.row.durable_stream = stream
        await in_thread(self.row.save, update_fields=["durable_stream"])

    async def while_reporting(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await accompanied(work, self._report_news(), self._relay_removals())
        finally:  # the backlog that a stop leaves is shown until the next start
            await uninterrupted(self._report())

    async def _report_news(self) -> NoReturn:
        while True:
            await self._report()
            await asyncio.sleep(_REPORT_SECONDS)
            await woken(self.transport.has_news, LOOK_SECONDS)

    async def _relay_removals(self) -> NoReturn:
        async with watching(REMOVALS) as removed:
            while True:
                await woken(removed, None)
                self.transport.has_news.set()

    async def _report(self) -> None:
        transport, progress = self.transport, self._context.progress
        own = Correspondent.objects.filter(pk=self.row.pk)
        removing = [name for row in await in_thread(list, own) for name in row.removing]
        for name in removing:
            if count := transport.remove_listener(name):
                progress.count_dropped(count, f"an admin removed their listener {name}")
        progress.set_hindrance(self, transport.problem)
        if transport.uncertified and (
            total := self._uncertified_before + transport.uncertified
        ) != self._reported.get("uncertified"):
            progress.note_error(f"{total:,} of the messages that it got were not certified to it")
        if transport.unheard > self._unheard and self.row.component.startswith("adapter:"):
            self._unheard = transport.unheard
            progress.note_error(f"{self._unheard:,} of the messages that it sent had no certified listener")
        report = {
            "listeners": msgspec.to_builtins(transport.listeners()),
            "senders": transport.senders()[:100],
            "uncertified": self._uncertified_before + transport.uncertified,
        }
        if removing or report != self._reported:
            await in_thread(self._store, report, removing)
            self._reported = report

    @transaction.atomic
    def _store(self, report: dict[str, Any], removed: list[str]) -> None:
        own = Correspondent.objects.select_for_update().filter(pk=self.row.pk)
        own.update(**report, removing=[name for row in own for name in row.removing if name not in removed])


@asynccontextmanager
async def holding(
    component: str,
    bus: Bus,
    settings: Certification,
    context: Context,
    patterns: Sequence[str] = (),
    done: Positions | None = None,
    *,
    sends: bool = True,
) -> AsyncIterator[Holder]:
    """With its ledger open, and not yet connected."""
    if refusal := refusal_to_certify(bus) or (not bus.enabled and f"bus {bus} is disabled"):
        raise CertifiedError(refusal)
    await _check_redis(context)
    settings = settings.model_copy(update={"ledger": ledger_path(settings)})
    row = await in_thread(_known, component, settings)
    transport = CertifiedTransport(bus.transport(), bus.bus_kind, settings, patterns)
    transport.already_done = done or {}
    transport.expected = await _expected_listeners(bus, settings.name) if sends else {}
    try:
        await transport.open_ledger()
        if row.ledger_id not in ("", ledger_id := transport.ledger.state.ledger_id):
            raise CertifiedError(
                f"the ledger {row.ledger} is another than before; restore it, "
                "or delete the correspondent in the admin pages"
            )
        row.name, row.bus, row.ledger_id, row.host = transport.name, bus.name, ledger_id, host_name()
        await in_thread(_save, row)
        yield Holder(transport, row, context)
    finally:
        await transport.close()
