"""aiomqtt, made to hand over messages as they are read, and to say why something failed.

Left alone it reads one packet for each turn of the event loop into an unbounded queue, drops the
connection over a byte-order mark in a property, and forgets the reason codes of denied publishes. So
reading is replaced here and some private names are used; pyproject.toml pins the versions that the
tests have passed with.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

import aiomqtt
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from bus.limits import KIB
from bus.message import Message
from bus.subjects import Matcher
from bus.times import now_us
from bus.transports.addresses import Address, failure_text
from bus.transports.backlog import Backlog
from bus.transports.endpoint import Endpoint
from bus.transports.mqtt.copies import Arrivals, Retention
from bus.transports.mqtt.publications import Flags, Publication, read_length, read_publish
from bus.transports.mqtt.session import EXPIRY_SECONDS, Session
from bus.transports.mqtt.topics import MQTT_SYNTAX
from bus.transports.mqtt.websocket import WebSocket

T = TypeVar("T")

KEEPALIVE_SECONDS = 10
_CONNECT_SECONDS = 5
_READ_BYTES = 256 * KIB
# 3.1.1 has no way to ask a broker how many unacknowledged messages it takes; this is Mosquitto's default.
_WINDOW = 20
_SMALLEST_WINDOW, _LARGEST_WINDOW = 10, 65_535
_TOKEN_IDENTIFIER = 2**28 - 1
_FIRST_FAILURE_CODE = 0x80
_REFUSED_LOGIN = (4, 5, 0x86, 0x87)
_REFUSED_VERSION = (1, 0x84)
_REFUSED_ID = (2, 0x85)
_TAKEN_OVER = 0x8E

_NOT_MQTT = "what it sent is not the MQTT protocol; check the port"
_CLOSED = "the broker closed the connection"
_SAME_ID = "; another client has connected with this client id, so give each its own"
_SILENT = "the broker stopped answering"

# Every failure is raised, so the libraries' own log would only repeat it.
_QUIET = logging.Logger("mqtt", logging.CRITICAL)


class ConnectionEndedError(aiomqtt.MqttError):
    pass


def _reason(code: int) -> str:
    for packet_type in (PacketTypes.DISCONNECT, PacketTypes.CONNACK, PacketTypes.PUBACK):
        with suppress(KeyError, ValueError):
            return str(ReasonCode(packet_type, identifier=code)).lower()
    return f"reason code {code:#04x}"


def _connect_properties(session: Session | None) -> Properties:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    # With a small window, the broker's answers would overtake the messages that wait for room in it.
    properties.ReceiveMaximum = _LARGEST_WINDOW
    if session:
        properties.SessionExpiryInterval = EXPIRY_SECONDS
    return properties


class DirectClient(aiomqtt.Client):
    """One connection. Its methods raise MqttError, with the cause in words."""

    def __init__(
        self,
        endpoint: Endpoint,
        version_5: bool,
        on_message: Callable[[Message, Retention], None],
        on_lost: Callable[[str], None],
        backlog: Backlog,
        session: Session | None,
        client_id: str,
    ) -> None:
        """Unless its `session` has begun, it removes any that the broker has under the id."""
        super().__init__(
            endpoint.address.host,
            endpoint.address.port,
            username=endpoint.user,
            password=endpoint.password,
            identifier=client_id,
            clean_start=False if session and session.has_begun else paho.MQTT_CLEAN_START_FIRST_ONLY,
            protocol=aiomqtt.ProtocolVersion.V5 if version_5 else aiomqtt.ProtocolVersion.V311,
            tls_context=endpoint.tls,
            keepalive=KEEPALIVE_SECONDS,
            timeout=2 * KEEPALIVE_SECONDS,
            max_inflight_messages=0,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            properties=_connect_properties(session) if version_5 else None,
            logger=_QUIET,
        )
        self.version_5 = version_5
        self.heard_us = 0
        # What the broker said of itself, by paho's names for the properties.
        self.limits: dict[str, Any] = {}
        # Some 3.1.1 brokers refuse version 5 in words, and some just hang up.
        self.may_need_older_version = False
        self._paho: Any = self._client
        self._paho.loop_read = self._read  # type: ignore[method-assign, assignment]
        if endpoint.address.is_websocket:
            self._connect_through_websocket(endpoint.address)
        self._deliver, self._on_lost = on_message, on_lost
        self._lost: asyncio.Future[str] = self._loop.create_future()
        self._is_accepted = False
        self.has_identifiers = False
        self._backlog, self._session = backlog, session
        self._identifiers: dict[str, int] = session.filters if session else {}
        self._numbers = count(max(self._identifiers.values(), default=0) + 1)
        # Filters that are being replaced, with their identifiers.
        self._outgoing: dict[str, tuple[Matcher, int]] = {}
        self._removing = ""
        self._acknowledged = 0
        self._arrivals = Arrivals()
        self._unread = bytearray()
        self._unreleased: set[int] = set()
        self._in_flight: dict[int, str] = {}
        self._denials: list[tuple[str, str]] = []
        self._progress = asyncio.Event()

    def _connect_through_websocket(self, address: Address) -> None:
        open_socket = self._paho._create_socket
        self._paho._create_socket = lambda: WebSocket(open_socket(), address, _CONNECT_SECONDS)

    async def open(self) -> None:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._unless_lost(self.__aenter__())
        except TimeoutError as error:
            self._end(failure_text(error))
        except aiomqtt.MqttError as error:
            self._end(failure_text(error.__context__ or error))
        except UnicodeError:
            self._end("its host name is not valid")
        self._raise_if_lost()

    def close(self) -> None:
        if self._is_accepted and not self._lost.done():
            self._paho.disconnect()
            self._paho.loop_write()
        self._end("the connection was closed")

    async def add_filter(self, topic_filter: str, qos: int) -> str | None:
        """The broker's reason, if it denies the subscription."""
        if self.has_identifiers:
            self._arrivals.expect(topic_filter, now_us())
            asking = self.subscribe(topic_filter, options=SubscribeOptions(qos, retainAsPublished=True))
        else:
            asking = self.subscribe(topic_filter, qos)
        answers: Any = await self._unless_lost(asking)
        if not answers or answers[0].is_failure:
            return str(answers[0]).lower() if answers and self.version_5 else "it gave no reason"
        if self.has_identifiers:
            await self._identify(topic_filter, qos)
        return None

    async def _identify(self, topic_filter: str, qos: int) -> None:
        options = SubscribeOptions(
            qos, retainAsPublished=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND
        )
        properties = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
        properties.SubscriptionIdentifier = self._identifiers[topic_filter] = next(self._numbers)
        await self._unless_lost(self.subscribe(topic_filter, options=options, properties=properties))

    def retire(self, filters: Iterable[str]) -> None:
        """Until each is removed, its topics count only as it brings them, and not as an overlapping filter does."""
        self._outgoing = {
            each: (MQTT_SYNTAX.matcher([each]), self._identifiers[each])
            for each in filters
            if self.has_identifiers
        }

    async def remove_filter(self, topic_filter: str) -> None:
        self._removing = topic_filter
        await self._unless_lost(self.unsubscribe(topic_filter))
        self._identifiers.pop(topic_filter, None)

    async def add_token_filter(self, topic_filter: str) -> bool:
        properties = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
        properties.SubscriptionIdentifier = _TOKEN_IDENTIFIER
        asking = self.subscribe(topic_filter, options=SubscribeOptions(0), properties=properties)
        answers: Any = await self._unless_lost(asking)
        return bool(answers) and not answers[0].is_failure

    async def catch_up(self) -> None:
        """Returns once all that the broker had for this client has been read."""
        while True:
            await self._until(lambda: not self._paho._ping_t)
            before = self._acknowledged
            self._paho._send_pingreq()
            await self._until(lambda: not self._paho._ping_t)
            # 3.1.1 has the broker choose the window, and more may wait behind a full one.
            if self.version_5 or self._acknowledged - before < _SMALLEST_WINDOW:
                return

    async def send(self, publications: Sequence[Publication]) -> list[tuple[str, str]]:
        """Returns once the broker has them all, with the topic and the reason of each that it denied."""
        window = self.limits.get("ReceiveMaximum", _WINDOW)
        denials = self._denials = []
        for publication in publications:
            await self._until(lambda: len(self._in_flight) < window)
            self._in_flight[self._paho.publish(*publication).mid] = publication.topic
        await self._until(lambda: not self._in_flight and not self._paho._ping_t)
        if not all(publication.qos for publication in publications):
            self._paho._send_pingreq()  # QoS 0 has no acknowledgement, but a broker reads in order
            await self._until(lambda: not self._paho._ping_t)
        return denials

    async def _until(self, condition: Callable[[], bool]) -> None:
        self._raise_if_lost()
        while not condition():
            self._progress.clear()
            try:
                async with asyncio.timeout(self.timeout):
                    await self._progress.wait()
            except TimeoutError:
                self._end(_SILENT)
            self._raise_if_lost()

    async def _unless_lost(self, call: Awaitable[T]) -> T:
        task = asyncio.ensure_future(call)
        either: list[asyncio.Future[Any]] = [task, self._lost]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not task.done() or task.exception():
                self._raise_if_lost()
            return task.result()
        finally:
            task.cancel()

    def _raise_if_lost(self) -> None:
        if self._lost.done():
            raise ConnectionEndedError(self._lost.result())

    def _end(self, reason: str) -> None:
        if not self._lost.done():
            self._lost.set_result(reason)
            self._progress.set()
            self._on_lost(reason)
        # Later, because aiomqtt may have queued a callback that registers this socket with the loop.
        self._loop.call_soon(self._paho._sock_close)

    def _read(self) -> None:
        connection = self._paho.socket()
        try:
            data = connection.recv(_READ_BYTES) if connection else b""
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return
        except OSError as error:
            self._hung_up(failure_text(error))
            return
        if not data or self._lost.done():
            self._hung_up(_CLOSED)
            return
        self._paho._last_bytes_received = time.monotonic()
        self._unread += data
        try:
            self._take_packets()
        except Exception:  # paho raises errors of many unrelated classes for a malformed packet
            self._end(_NOT_MQTT)

    def _hung_up(self, reason: str) -> None:
        if not (self._is_accepted or self._lost.done()):
            self.may_need_older_version = True
            reason += " before it answered; check the port, and whether it needs mqtts://"
        self._end(reason)

    def _take_packets(self) -> None:
        unread, at, received_us = self._unread, 0, now_us()
        self.heard_us = received_us
        if not self._is_accepted and unread[0] != paho.CONNACK:
            raise ValueError("the first packet is no CONNACK")
        while not self._lost.done():
            try:
                length, start = read_length(unread, at + 1)
            except IndexError:
                break
            if start + length > len(unread):
                break
            first_byte, at = unread[at], start + length
            if first_byte >> 4 == PacketTypes.PUBLISH:
                self._take_publish(first_byte, bytes(unread[start:at]), received_us)
            else:
                self._take_other(first_byte, unread[start:at])
        del unread[:at]

    def _take_publish(self, first_byte: int, body: bytes, received_us: int) -> None:
        message, packet_id, flags = read_publish(first_byte, body, self.version_5)
        message.time_us = received_us
        qos, is_new = first_byte >> 1 & 3, packet_id not in self._unreleased
        if qos:
            self._acknowledged += 1
            answer = self._paho._send_puback if qos == 1 else self._paho._send_pubrec
            if qos == 2:
                self._unreleased.add(packet_id)
            if self._session:
                is_resent = bool(first_byte & 8)
                is_new &= self._session.is_new(message, packet_id, is_resent, partial(self._answer, answer))
                self._backlog.wake()
            else:
                answer(packet_id)
        if _TOKEN_IDENTIFIER in flags.identifiers:
            self._backlog.tokens.append(message)
            is_new &= len(flags.identifiers) > 1
        if is_new:
            if self._outgoing:
                self._take_during_change(message, flags)
            elif self.has_identifiers:
                self._deliver(message, self._arrivals.retention(message, flags))
            else:
                self._deliver(message, Retention.STORED if flags.retain else Retention.UNKNOWN)

    def _answer(self, send: Callable[[int], object], packet_id: int) -> None:
        if not self._lost.done():
            send(packet_id)

    def _take_during_change(self, message: Message, flags: Flags) -> None:
        old = next((number for matches, number in self._outgoing.values() if matches(message.subject)), None)
        if old in flags.identifiers:
            self._deliver(message, Retention.RETAINED if flags.retain else Retention.PASSING)
            return
        retention = self._arrivals.retention(message, flags)
        if old is None:
            self._deliver(message, retention)

    def _take_other(self, first_byte: int, body: bytearray) -> None:
        kind, packet_id = first_byte >> 4, int.from_bytes(body[:2])
        if kind == PacketTypes.CONNACK and body[1]:
            self._refused(body[1])
            return
        if kind == PacketTypes.DISCONNECT:
            code = body[0] if body else 0
            self._end(f"{_CLOSED}: {_reason(code)}{_SAME_ID * (code == _TAKEN_OVER)}")
            return
        if kind == PacketTypes.UNSUBACK:
            # Here, in order with the messages, and not when its caller wakes.
            self._outgoing.pop(self._removing, None)
        elif kind == PacketTypes.PINGRESP:
            self._backlog.note_answer()
        elif kind == PacketTypes.PUBREL:
            self._unreleased.discard(packet_id)
        elif kind in (PacketTypes.PUBACK, PacketTypes.PUBREC):
            if len(body) > 2 and body[2] >= _FIRST_FAILURE_CODE:
                self._denials.append((self._in_flight[packet_id], _reason(body[2])))
                first_byte = paho.PUBACK  # a denial also ends an exchange at QoS 2
            del body[2:]
        self._paho._in_packet.update(command=first_byte, packet=body, remaining_length=len(body))
        if self._paho._packet_handle():
            raise ValueError("paho refuses the packet")
        self._progress.set()

    def _refused(self, code: int) -> None:
        if code in _REFUSED_LOGIN:
            self._end(
                "the broker refused the login; check the user, the password, the client certificate and the client id"
            )
        elif code in _REFUSED_ID:
            self._end("the broker refused the client id; set client_id to one that it takes")
        elif code in _REFUSED_VERSION:
            self.may_need_older_version = True
            self._end("the broker does not speak this version of MQTT; choose another version")
        else:
            older = code < _FIRST_FAILURE_CODE
            code = paho.convert_connack_rc_to_reason_code(code).value if older else code  # type: ignore[arg-type]
            self._end(f"the broker refused the connection: {_reason(code)}")

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        def register() -> None:
            # Closing may have written the last packet and shut the socket since this was queued.
            if client.socket() is sock:
                self._loop.add_writer(sock.fileno(), client.loop_write)

        self._loop.call_soon_threadsafe(register)

    def _on_connect(self, client: Any, userdata: Any, flags: Any, code: Any, properties: Any = None) -> None:
        self._is_accepted, self.limits = True, properties.json()
        self.has_identifiers = self.version_5 and bool(
            self.limits.get("SubscriptionIdentifierAvailable", True)
        )
        if self._session:
            self._session.is_resumed, self._session.has_begun = flags.session_present, True
            if not flags.session_present:
                self._identifiers.clear()
        super()._on_connect(client, userdata, flags, code, properties)

    def _on_disconnect(
        self, client: Any, userdata: Any, flags: Any, code: Any, properties: Any = None
    ) -> None:
        self._end(_SILENT if code == "Keep alive timeout" else _CLOSED)

    def _on_publish(self, client: Any, userdata: Any, mid: int, code: Any, properties: Any) -> None:
        self._in_flight.pop(mid, None)
        self._progress.set()
