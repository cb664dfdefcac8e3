"""A client's side of the daemon protocol, with no I/O: bytes go in, and messages and bytes come out.

VERSION ─▶ INFO ─▶ FIRST_INIT ─▶ SECOND_INIT ─▶ READY
Each stage is named for what the daemon has to answer next.
"""

from collections.abc import Mapping
from enum import Enum
from ipaddress import IPv4Address
from typing import Any

from bus.codecs import CodecError, values
from bus.fields import Field, FieldType
from bus.message import Message
from bus.transports.base import TransportError
from bus.transports.rendezvous import preamble
from bus.transports.rendezvous.envelopes import (
    ADVISORY,
    CANCEL,
    DATA,
    INIT,
    LISTEN,
    EnvelopeReader,
    Framer,
    Head,
    text_field,
    write_envelope,
    write_fields,
    write_interest,
)

ACCEPTED, REFUSED = "RVD.INITRESP", "RVD.INITREFUSED"
CONNECTED = "_RV.INFO.SYSTEM.RVD.CONNECTED"
NETWORK_CONFLICT, BAD_SERVICE = 5, 18

# As the open-source sassrv daemon uses them. TIBCO's own may differ, so the number is always shown.
_REFUSALS = {
    1: "trouble with the host's name",
    2: "no such interface; check Network",
    3: "trouble with the host's name",
    NETWORK_CONFLICT: "the service is already tied to another Network; give the one that its other clients give",
    17: "the network was not found; check Network",
    BAD_SERVICE: "a bad Service",
    19: "a parameter is too long",
    20: "the service could not be started",
}
_MAX_OFFERS = 8


class Stage(Enum):
    VERSION = "its version record"
    INFO = "its information record"
    FIRST_INIT = "its answer to the service and network"
    SECOND_INIT = "its confirmation of the session"
    READY = "messages"


class Session:
    def __init__(self, service: str, network: str, user: str, token: str) -> None:
        self.stage = Stage.VERSION
        self.steps: list[str] = []
        self.name = self.host_id = ""
        self.malformed = 0
        self.framer = Framer()
        self._service, self._network, self._user, self._token = service, network, user, token
        self._envelopes = EnvelopeReader()
        self._records = b""
        self._offers = 0
        self._outgoing: list[bytes] = []
        self._last_inbox = 1  # the session's control inbox

    def take_outgoing(self) -> bytes:
        data, self._outgoing = b"".join(self._outgoing), []
        return data

    def listen(self, pattern: str) -> None:
        self._outgoing.append(write_interest(LISTEN, pattern))

    def cancel(self, pattern: str) -> None:
        self._outgoing.append(write_interest(CANCEL, pattern))

    def publish(self, subject: str, body: bytes, reply: str | None = None) -> None:
        self._outgoing.append(write_envelope(subject, body, reply))

    def new_inbox(self) -> str:
        self._last_inbox += 1
        return f"_INBOX.{self.name}.{self._last_inbox}"

    def receive(self, data: bytes, time_us: int, messages: list[Message]) -> None:
        """Adds to `messages`, which therefore also holds what came before a TransportError."""
        if self.stage in (Stage.VERSION, Stage.INFO):
            data = self._receive_records(self._records + data)
        read = self._envelopes.read
        try:
            for frame in self.framer.feed(data):
                try:
                    head, body = read(frame)
                except CodecError:
                    self.malformed += 1
                    continue
                kind, subject, reply, others = head
                if self.stage is not Stage.READY:
                    self._set_up(head, body)
                if (kind == DATA or kind == ADVISORY) and subject:  # noqa: SIM109 - the hot path
                    messages.append(Message(subject, body, time_us, reply, others))
                elif kind in (DATA, ADVISORY, ""):
                    self.malformed += 1
        except CodecError as error:
            raise TransportError(f"what it sent is not the Rendezvous protocol: {error}") from None

    def _receive_records(self, data: bytes) -> bytes:
        """Returns what follows the last record."""
        if self.stage is Stage.VERSION and data[:2].strip(b"\0"):
            raise TransportError(
                f"what it sent is not the Rendezvous protocol: it began with {data[:24]!r}; check the port"
            )
        if self.stage is Stage.VERSION and len(data) >= len(preamble.VERSION_RECORD):
            record, data = data[: len(preamble.VERSION_RECORD)], data[len(preamble.VERSION_RECORD) :]
            self._advance(Stage.INFO, f"got the daemon's version record: {record.hex(' ', 4)}")
            self._outgoing.append(preamble.VERSION_RECORD)
        while self.stage is Stage.INFO and len(data) >= preamble.INFO_RECORD_BYTES:
            record, data = data[: preamble.INFO_RECORD_BYTES], data[preamble.INFO_RECORD_BYTES :]
            words = " ".join(f"{int.from_bytes(record[at : at + 4]):x}" for at in range(0, len(record), 4))
            if int.from_bytes(record[:4]) == preamble.AGREEMENT:
                self._advance(Stage.FIRST_INIT, f"got its agreement: {words}")
                self._send_init()
            elif (offers := self._offers + 1) > _MAX_OFFERS:
                raise TransportError(f"it did not agree after {_MAX_OFFERS} information records")
            else:
                self._offers = offers
                self.steps.append(f"answered its information record: {words}")
                self._outgoing.append(preamble.info_record(preamble.ANSWER))
        in_records = self.stage in (Stage.VERSION, Stage.INFO)
        self._records = data if in_records else b""
        return b"" if in_records else data

    def _send_init(self) -> None:
        named = {
            "userid": self._user,
            "session": self.name,
            "service": self._service,
            "network": self._network,
        }
        named["control"] = f"_INBOX.{self.name}.1"
        texts = [
            text_field(key, text)
            for key, text in named.items()
            if self.name or key not in ("session", "control")
        ]
        version = [Field(key, FieldType.I32, number) for key, number in preamble.VERSION.items()]
        self._outgoing.append(write_fields(text_field("mtype", INIT), *texts, *version))

    def _set_up(self, head: Head, body: bytes) -> None:
        if head.subject == REFUSED:
            code = values(body).get("error")
            meaning = f" (probably {_REFUSALS[code]})" if isinstance(code, int) and code in _REFUSALS else ""
            asked = f"service {self._service} on network {self._network!r}"
            raise TransportError(f"the daemon refused {asked} with code {code}{meaning}")
        if self.stage is Stage.FIRST_INIT and head.subject == ACCEPTED:
            self._name_session(values(body))
            self._send_init()
        elif self.stage is Stage.SECOND_INIT and head.subject == CONNECTED:
            self._advance(Stage.READY, f"the daemon confirmed the session {self.name}")
            self.listen(f"_INBOX.{self.name}.>")
        elif len(self.steps) < 20:
            self.steps.append(f"passed over a message of type {head.kind[:20]!r} on {head.subject[:100]!r}")

    def _name_session(self, reply: Mapping[str, Any]) -> None:
        try:
            address = IPv4Address(str(reply.get("ipaddr")))
        except ValueError:
            raise TransportError(
                f"its {ACCEPTED} has no address; it has the fields {list(reply)[:20]}"
            ) from None
        self.host_id = f"{int(address):08X}"
        client_id = reply.get("cid")
        middle = f".U{client_id & 0xFFFF:04X}" if isinstance(client_id, int) and client_id else ""
        self.name = f"{self.host_id}{middle}.{self._token}"
        version = ".".join(str(reply.get(key, "?"))[:10] for key in preamble.VERSION)
        asked = f"service {self._service} on network {self._network!r}"
        self._advance(Stage.SECOND_INIT, f"the daemon at {address}, version {version}, accepted {asked}")

    def _advance(self, stage: Stage, step: str) -> None:
        self.stage = stage
        self.steps.append(step)
