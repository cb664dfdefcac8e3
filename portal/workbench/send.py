"""Sending the editor's message, plainly or as a request."""

import msgspec

from bus.control import ControlFilter, is_inbox
from bus.errors import BusboardError
from bus.transports.listener import connected
from bus.transports.requests import Requester
from portal.accounts.audit import audit
from portal.accounts.roles import Principal
from portal.buses.publication import publish, writable_bus
from portal.core.db.connections import in_thread
from portal.workbench.drafts import Draft, SendRequest, draft_of


class Outcome(msgspec.Struct):
    """`reply` and `elapsed_us` are null unless a request was answered."""

    reply: Draft | None = None
    elapsed_us: int | None = None
    note: str = ""


async def send_draft(principal: Principal, request: SendRequest) -> Outcome:
    message = request.message.message()
    if request.wait_seconds is None:
        sent = await publish(principal, request.bus, lambda: [message], are_named=True)
        return Outcome(note=sent.control.note())
    bus = await writable_bus(principal, request.bus)
    # A recorded request names the inbox of whoever sent it then, and a delivery the way to acknowledge it.
    message = ControlFilter(bus.syntax).admit_single(message)
    if message.reply and is_inbox(message.reply):
        message.reply = None
    target, summary = f"bus {bus.name}", f"a request, {len(message.payload):,} bytes, to {message.subject}"
    try:
        async with connected(bus.transport()) as transport:
            await in_thread(audit, principal, "send", target, summary)
            answer = await Requester(transport, bus.bus_kind).ask(message, request.wait_seconds)
    except BusboardError as error:
        await in_thread(audit, principal, "send failed", target, str(error))
        raise
    return Outcome(draft_of(answer.reply), answer.elapsed_us) if answer else Outcome()
