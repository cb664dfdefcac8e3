"""The daemon's side of one connection. No I/O."""

from collections.abc import Callable

from bus.codecs import CodecError
from bus.errors import BusboardError
from bus.fields import Field, FieldType
from bus.subjects import SubjectError
from bus.times import SECOND_US
from bus.transports.rendezvous import envelopes, preamble, session
from bus.transports.rendezvous.advisories import write_advisory
from bus.transports.rendezvous.daemon.service import ADDRESS, Member, Service
from bus.transports.rendezvous.envelopes import Head, text_field, write_envelope, write_fields
from bus.transports.rendezvous.options import DEFAULT_PORT
from bus.transports.rendezvous.subjects import RENDEZVOUS_SYNTAX

# A service stays tied to its network this long after its last client has left.
LINGER_US = 120 * SECOND_US

Services = dict[int, Service]


class HangUp(BusboardError):
    """The connection is to be closed, once what was sent to it has gone out."""


class Peer:
    def __init__(
        self, services: Services, send: Callable[[bytes], None], complain: Callable[[str], None]
    ) -> None:
        self.member: Member | None = None
        self._services = services
        self._send = send
        self._complain = complain
        self._service: Service | None = None
        # The size of each record that is still to come, and its answer.
        self._preamble = [
            (len(preamble.VERSION_RECORD), preamble.info_record(preamble.OFFER)),
            (preamble.INFO_RECORD_BYTES, preamble.info_record(preamble.AGREEMENT)),
        ]
        self._partial_record = b""
        self._framer = envelopes.Framer()
        self._envelopes = envelopes.EnvelopeReader()
        send(preamble.VERSION_RECORD)

    def receive(self, data: bytes, now_us: int) -> None:
        while self._preamble:
            size, answer = self._preamble[0]
            data, self._partial_record = self._partial_record + data, b""
            if len(data) < size:
                self._partial_record = data
                return
            data = data[size:]
            self._send(answer)
            del self._preamble[0]
        try:
            for frame in self._framer.feed(data):
                try:
                    self._handle(*self._envelopes.read(frame), frame, now_us)
                except (CodecError, SubjectError) as error:
                    self._complain(f"dropped an envelope: {error}")
        except CodecError as error:
            raise HangUp(f"it does not speak the Rendezvous protocol: {error}") from None
        if self._framer.oversized:
            self._framer.oversized = 0
            self._complain("dropped a message past BUSBOARD_MAX_MESSAGE_BYTES")

    def close(self, now_us: int) -> None:
        if self._service and self.member:
            self._service.leave(self.member, now_us)
        self._service = None

    def _handle(self, head: Head, body: bytes, frame: bytes, now_us: int) -> None:
        service, member = self._service, self.member
        if service is None or member is None:
            if head.kind != envelopes.INIT:
                raise HangUp("it sent a message before it had a session")
            fields = {name.removeprefix(envelopes.HEADER_PREFIX): text for name, text in head.others}
            self._initialise(fields, now_us)
        elif head.kind == envelopes.DATA and head.subject:
            service.publish(head, body, frame)
        elif head.kind == envelopes.LISTEN:
            RENDEZVOUS_SYNTAX.check_pattern(head.subject)
            service.listen(member, head.subject, now_us)
        elif head.kind == envelopes.CANCEL:
            service.cancel(member, head.subject)
        else:
            self._complain(f"dropped an envelope of type {head.kind[:20]!r} on {head.subject[:100]!r}")

    def _initialise(self, asked: dict[str, str], now_us: int) -> None:
        service = self._find_service(
            asked.get("service") or str(DEFAULT_PORT), asked.get("network", ""), now_us
        )
        if "session" not in asked:
            self._reply(
                session.ACCEPTED,
                Field("ipaddr", FieldType.IPADDR32, ADDRESS),
                Field("ipport", FieldType.IPPORT16, service.port),
                *(Field(name, FieldType.I32, number) for name, number in preamble.VERSION.items()),
                text_field("gob", f"{now_us:X}"),
            )
            return
        connected = write_advisory("RVD.CONNECTED")
        self._send(write_envelope(connected.subject, connected.payload))
        self._service, self.member = service, Member(asked["session"], asked.get("userid", ""), self._send)
        service.join(self.member)

    def _find_service(self, port_text: str, network: str, now_us: int) -> Service:
        port = int(port_text) if port_text.isascii() and port_text.isdigit() and len(port_text) < 6 else 0
        if not 0 < port < 65536:
            raise self._refusal(session.BAD_SERVICE, f"its service {port_text[:40]!r} is not a port")
        service = self._services.get(port)
        if service is None or not (service.members or now_us - service.last_used_us < LINGER_US):
            service = self._services[port] = Service(port, network, now_us)
        if service.network != network:
            problem = f"it gave the network {network[:80]!r}, and service {port} is tied to {service.network[:80]!r}"
            raise self._refusal(session.NETWORK_CONFLICT, problem)
        return service

    def _refusal(self, code: int, problem: str) -> HangUp:
        self._reply(session.REFUSED, Field("error", FieldType.I32, code))
        return HangUp(f"refused with code {code}: {problem}")

    def _reply(self, subject: str, *fields: Field) -> None:
        self._send(write_envelope(subject, write_fields(*fields), kind=envelopes.INIT_REPLY))
