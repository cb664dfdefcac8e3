"""What correspondents tell each other. Each frame travels as the label of a message."""

from enum import IntEnum

import msgspec
from msgspec.structs import replace

from bus.codecs.rendezvous import sniff
from bus.message import Message
from bus.subjects import Syntax
from bus.transports.rendezvous.bodies import as_body
from bus.transports.rendezvous.envelopes import text_field, write_fields
from bus.transports.rendezvous.subjects import RendezvousSyntax

# The digit is the protocol's version.
LABEL = "Busboard-CM1"
_FIELD_START = bytes([len(LABEL) + 1]) + LABEL.encode() + b"\0\x08"


class _Frame(msgspec.Struct, array_like=True, gc=False):
    sender: str


class Data(_Frame, tag="data"):
    # Tells apart the ledgers that a name has had, since each numbers from 1.
    ledger_id: str
    sequence: int
    # For each listener that it is certified to: the unconfirmed one before it, or 0.
    previous: dict[str, int]
    # Of one that is sent again, which goes to its listener's own subject.
    subject: str = ""


class Hello(_Frame, tag="hello"):
    session: str
    is_established: bool
    wants_answer: bool
    patterns: list[str]
    is_named: bool


class Goodbye(_Frame, tag="goodbye"):
    pass


class Poll(_Frame, tag="poll"):
    ledger_id: str


class Reason(IntEnum):
    PROGRESS, GAP, POLLED = range(3)


class Confirm(_Frame, tag="confirm"):
    ledger_id: str
    # Its user is done with all up to the first, and it has all up to the second.
    done: int
    accepted: int
    reason: Reason
    # Of a listener that wants nothing from before its start.
    age_us: int | None = None


Frame = Data | Hello | Goodbye | Poll | Confirm

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Frame).decode


class Labels:
    """A header; or on Rendezvous, which has none, a last field."""

    def __init__(self, syntax: Syntax) -> None:
        self.in_field = isinstance(syntax, RendezvousSyntax)
        self.everyone = syntax.separator.join(("busboard", "cm"))
        self._below = self.everyone + syntax.separator

    def subject_of(self, name: str) -> str:
        return self._below + name

    def put(self, message: Message, frame: Frame, subject: str = "") -> Message:
        text, payload, headers = _encode(frame).decode(), message.payload, message.headers
        if self.in_field:
            body = as_body(payload)[4:] + write_fields(text_field(LABEL, text))[8:]
            payload = (len(body) + 4).to_bytes(4) + body
        else:
            headers = (*headers, (LABEL, text))
        return replace(
            message, subject=subject or message.subject, payload=payload, time_us=0, headers=headers
        )

    def take(self, message: Message) -> Frame | None:
        """Leaves the message as its sender gave it. One whose label cannot be read is an ordinary one."""
        try:
            if not self.in_field:
                if not message.headers or message.headers[-1][0] != LABEL:
                    return None
                frame: Frame = _decode(message.headers[-1][1])
                message.headers = message.headers[:-1]
                return frame
            payload = message.payload
            if (
                not payload.endswith(b"]\0")
                or (start := payload.rfind(_FIELD_START)) < 0
                or not sniff(payload)
            ):
                return None
            frame = _decode(payload[payload.index(b'["', start + len(_FIELD_START)) : -1])
            message.payload = start.to_bytes(4) + payload[4:start]
        except (msgspec.DecodeError, ValueError):
            return None
        return frame
