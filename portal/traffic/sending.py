"""Publishing on a user's behalf: allowed, checked whole, audited, then sent."""

from collections.abc import Callable, Iterable, Iterator

from bus.errors import BusboardError
from bus.limits import MIB
from bus.message import Message
from bus.transports.base import RefusedError, Transport
from bus.transports.listener import connected
from portal.accounts.audit import audit
from portal.accounts.roles import ForbiddenError, Principal, Role
from portal.runtime.connections import in_thread
from portal.traffic.access import find_bus

_CHUNK_MESSAGES = 2000
_CHUNK_BYTES = 4 * MIB


async def send(principal: Principal, bus_name: str, messages: Callable[[], Iterable[Message]]) -> int:
    """`messages` is called twice, so that a mistake anywhere stops the first message too."""
    principal.require(Role.OPERATOR)
    bus = await in_thread(find_bus, bus_name)
    if not (bus.writable and bus.enabled):
        state, fix = ("read-only", "writable") if bus.enabled else ("disabled", "enabled")
        raise ForbiddenError(
            f"bus {bus.name!r} is {state}; an admin can change that, in YAML with `{fix}: true`"
        )
    async with connected(bus.transport()) as transport:
        count, summary = _check_all(transport, messages())
        if count:
            await in_thread(audit, principal, "send", f"bus {bus.name}", summary)
        sent = 0
        try:
            for chunk in _chunks(messages()):
                await transport.publish(chunk)
                sent += len(chunk)
        except BusboardError as error:
            await in_thread(audit, principal, "send failed", f"bus {bus.name}", f"after {sent:,}: {error}")
            if sent:
                raise type(error)(f"{error} (the first {sent:,} of {count:,} messages were sent)") from None
            raise
    return sent


def _check_all(transport: Transport, messages: Iterable[Message]) -> tuple[int, str]:
    count = size = 0
    subjects: dict[str, None] = {}
    for count, message in enumerate(messages, 1):
        try:
            transport.check(message)
        except BusboardError as error:
            raise RefusedError(f"message {count}: {error}. Nothing was sent.") from None
        size += len(message.payload)
        if len(subjects) <= 3:
            subjects[message.subject] = None
    named = ", ".join(list(subjects)[:3]) + (" and more" if len(subjects) > 3 else "")
    return count, f"{count:,} {'message' if count == 1 else 'messages'}, {size:,} bytes, to {named}"


def _chunks(messages: Iterable[Message]) -> Iterator[list[Message]]:
    chunk: list[Message] = []
    size = 0
    for message in messages:
        chunk.append(message)
        size += len(message.payload)
        if len(chunk) >= _CHUNK_MESSAGES or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
