"""Routing among the clients of one service. No I/O."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from bus.codecs import values
from bus.fields import Field, FieldType
from bus.message import Message
from bus.subjects import Matcher
from bus.times import SECOND_US
from bus.transports.rendezvous.advisories import listen_advisory, session_advisory, write_advisory
from bus.transports.rendezvous.envelopes import ADVISORY, Head, text_field, write_envelope, write_fields
from bus.transports.rendezvous.preamble import VERSION
from bus.transports.rendezvous.subjects import ADVISORY_PREFIX, RENDEZVOUS_SYNTAX

ADDRESS, HOST_ID = "127.0.0.1", "7F000001"

_INBOX = "_INBOX."
_DAEMON_INBOX = f"{_INBOX}{HOST_ID}.DAEMON"
_CACHED_ROUTES = 100_000


@dataclass(eq=False)
class Member:
    session: str
    user: str
    send: Callable[[bytes], None]
    # Two listens need two cancels.
    patterns: Counter[str] = field(default_factory=Counter)
    matcher: Matcher | None = None

    def wants(self, subject: str) -> bool:
        if ">" in self.patterns and not subject.startswith(_INBOX):
            return True
        self.matcher = self.matcher or RENDEZVOUS_SYNTAX.matcher(self.patterns.keys() - {">"})
        return self.matcher(subject)


class Service:
    def __init__(self, port: int, network: str, now_us: int) -> None:
        self.port = port
        self.network = network
        self.members: list[Member] = []
        self.last_used_us = self._started_us = now_us
        self._routes: dict[str, list[Member]] = {}
        self._counters: Counter[str] = Counter(dict.fromkeys(("ms", "bs", "mr", "br"), 0))

    def join(self, member: Member) -> None:
        self.members.append(member)
        self._announce(session_advisory("START", member.session, member.user))

    def leave(self, member: Member, now_us: int) -> None:
        self.members.remove(member)
        self.last_used_us = now_us
        self._routes.clear()
        for pattern in member.patterns:
            self._announce_listen("STOP", member, pattern, 0)
        self._announce(session_advisory("STOP", member.session, member.user))

    def listen(self, member: Member, pattern: str, now_us: int) -> None:
        member.patterns[pattern] += 1
        self._on_interest("START", member, pattern)
        status = self.status(now_us) if pattern.startswith(ADVISORY_PREFIX) else None
        # A monitor that has just connected should not have to wait for the next report.
        if status and RENDEZVOUS_SYNTAX.matcher([pattern])(status.subject):
            member.send(write_envelope(status.subject, status.payload, kind=ADVISORY))

    def cancel(self, member: Member, pattern: str) -> None:
        if pattern in member.patterns:
            member.patterns[pattern] -= 1
            if not member.patterns[pattern]:
                del member.patterns[pattern]
            self._on_interest("STOP", member, pattern)

    def _on_interest(self, change: str, member: Member, pattern: str) -> None:
        member.matcher = None
        self._routes.clear()
        self._announce_listen(change, member, pattern, member.patterns[pattern])

    def _announce_listen(self, change: str, member: Member, pattern: str, count: int) -> None:
        if not pattern.startswith((ADVISORY_PREFIX, _INBOX)):
            self._announce(listen_advisory(change, member.session, pattern, count))

    def publish(self, head: Head, body: bytes, frame: bytes) -> None:
        """Relays the envelope as it came, once to each client that wants it."""
        if head.subject == _DAEMON_INBOX:
            if head.reply:
                self._route(head.reply, write_envelope(head.reply, self._answer(body)))
            return
        delivered = self._route(head.subject, frame)
        counters = self._counters
        counters["ms"] += 1
        counters["bs"] += len(frame)
        counters["mr"] += delivered
        counters["br"] += delivered * len(frame)

    def _route(self, subject: str, frame: bytes) -> int:
        members = self._routes.get(subject)
        if members is None:
            if len(self._routes) >= _CACHED_ROUTES:
                self._routes.clear()
            members = self._routes[subject] = [member for member in self.members if member.wants(subject)]
        for member in members:
            member.send(frame)
        return len(members)

    def _announce(self, advisory: Message) -> None:
        self._route(advisory.subject, write_envelope(advisory.subject, advisory.payload, kind=ADVISORY))

    def _answer(self, question: bytes) -> bytes:
        asked = values(question)
        if asked.get("what") == "sessions":
            return write_fields(*(text_field(None, member.session) for member in self.members))
        fields = []
        if member := next((each for each in self.members if each.session == asked.get("session")), None):
            fields = [
                text_field("user", member.user),
                *(Field(None, FieldType.SUBJECT, each) for each in member.patterns),
            ]
        return write_fields(*fields, Field("end", FieldType.I32, 1))

    def status(self, now_us: int) -> Message:
        # One machine sends no packets, and so resends and loses none.
        counters = dict(self._counters) | dict.fromkeys(("rx", "pm", "idl", "odl"), 0)
        fields = [
            Field("hostaddr", FieldType.IPADDR32, ADDRESS),
            text_field("ver", ".".join(map(str, VERSION.values()))),
            Field("time", FieldType.DATETIME, now_us),
            Field("up", FieldType.U32, max(now_us - self._started_us, 0) // SECOND_US),
            *(Field(name, FieldType.U64, count) for name, count in counters.items()),
            Field("cc", FieldType.U32, len(self.members)),
            Field("ipport", FieldType.IPPORT16, self.port),
            text_field("service", str(self.port)),
            text_field("network", self.network),
        ]
        return write_advisory(f"HOST.STATUS.{HOST_ID}", fields)

    def announce_status(self, now_us: int) -> None:
        self._announce(self.status(now_us))
