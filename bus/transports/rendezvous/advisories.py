"""Advisories: what daemons say about themselves. Any of their fields may be absent. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bus.codecs import values
from bus.fields import Field, FieldType
from bus.limits import KIB
from bus.message import Message
from bus.transports.rendezvous.envelopes import text_field, write_fields

PATTERNS = ("_RV.INFO.SYSTEM.>", "_RV.WARN.SYSTEM.>", "_RV.ERROR.SYSTEM.>")

_MAX_BODY_BYTES = 64 * KIB


class Advisory(NamedTuple):
    severity: str
    name: str
    fields: Mapping[str, Any]

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return str(value)[:255] if isinstance(value, str | int) else ""

    def number(self, key: str) -> int | None:
        value = self.fields.get(key)
        return value if isinstance(value, int) and 0 <= value < 2**63 else None


class Loss(NamedTuple):
    text: str
    # How many messages this connection missed, where the daemon says so.
    dropped_for_us: int = 0


def read_advisory(message: Message) -> Advisory | None:
    parts = message.subject.split(".", 3)
    if len(parts) < 4 or parts[0] != "_RV" or parts[2] != "SYSTEM":
        return None
    return Advisory(
        parts[1], parts[3], values(message.payload) if len(message.payload) <= _MAX_BODY_BYTES else {}
    )


def write_advisory(name: str, fields: Sequence[Field] = (), severity: str = "INFO") -> Message:
    label = {"ADV_CLASS": severity, "ADV_SOURCE": "SYSTEM", "ADV_NAME": name}
    body = write_fields(*(text_field(key, text) for key, text in label.items()), *fields)
    return Message(f"_RV.{severity}.SYSTEM.{name}", body)


def session_advisory(change: str, session: str, user: str) -> Message:
    host_id = session.partition(".")[0]
    address = ".".join(map(str, bytes.fromhex(host_id))) if _is_host_id(host_id) else "0.0.0.0"
    fields = [
        Field("hostaddr", FieldType.IPADDR32, address),
        text_field("id", session),
        text_field("userid", user),
    ]
    return write_advisory(f"SESSION.{change}.{host_id if _is_host_id(host_id) else '00000000'}", fields)


def _is_host_id(text: str) -> bool:
    return len(text) == 8 and all(character in "0123456789ABCDEFabcdef" for character in text)


def listen_advisory(change: str, session: str, pattern: str, count: int) -> Message:
    fields = [text_field("id", session), text_field("sub", pattern), Field("refcnt", FieldType.U32, count)]
    return write_advisory(f"LISTEN.{change}.{pattern}", fields)


def as_if_announced(session: str, user: str, patterns: Sequence[str], time_us: int) -> Iterator[Message]:
    """The advisories that were sent when this session began and listened."""
    listens = (listen_advisory("START", session, pattern, 1) for pattern in patterns)
    for message in (session_advisory("START", session, user), *listens):
        message.time_us = time_us
        yield message


def loss_in(message: Message) -> Loss | None:
    if not ("DATALOSS" in message.subject or "SLOWCONSUMER" in message.subject):
        return None
    advisory = read_advisory(message)
    if advisory is None or advisory.name.startswith("LISTEN."):
        return None
    if "SLOWCONSUMER" in advisory.name:
        text = f"the daemon reports a slow consumer ({advisory.name})"
        return Loss(text, advisory.number("dropped") or 0)
    details = [f"{key} {advisory.text(key)}" for key in ("host", "lost") if advisory.text(key)]
    details += filter(None, [advisory.text("ADV_DESC")])
    return Loss(f"the daemon reports data loss ({', '.join([advisory.name, *details])})")
