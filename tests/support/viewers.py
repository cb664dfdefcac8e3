"""Hundreds of Traffic pages in one process. They read every byte, and decode only what a test asks about."""

import asyncio
import re
import time
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec
from websockets.frames import Frame, Opcode

# What the page subscribes to beside its feed.
_BESIDE = {"buses": {}, "alert_counts": {}, "storage": {"only_trouble": True}}
_FEED_ID = b"0"
_TEXT, _HEAD_BYTES = int(Opcode.TEXT), {126: 4, 127: 10}
_ACKNOWLEDGE_BYTES = 64_000
_HEAD = re.compile(rb'\{"type":"(\w+)","seq":(\d+)(?:,"id":(\d+))?')


class Viewer:
    """Like the page, it connects again after a break, to the next address, and resumes from its position."""

    def __init__(self, urls, token, bus, **feed_filter):
        self.urls, self.token = urls, token
        self.feed = {"bus": bus, "resume": ""} | feed_filter
        self.matched = self.connections = 0
        # (time, matched) for each frame of the feed.
        self.arrivals = []
        self.has_gap = False

    async def run(self):
        while True:
            self.connections += 1
            url = urlsplit(self.urls[self.connections % len(self.urls)])
            with suppress(OSError):
                transport, page = await asyncio.get_running_loop().create_connection(
                    lambda url=url: _Socket(self, url), url.hostname, url.port
                )
                try:
                    await page.ended
                finally:
                    transport.abort()
            await asyncio.sleep(0.5)

    def count(self, frame):
        rest = msgspec.json.decode(b"{" + frame[frame.rindex(b'"marks":') : -1])
        self.feed["resume"] = rest["position"]
        self.matched += rest["matched"]
        if rest["marks"]:
            self.has_gap |= any(mark["id"].startswith(("gap", "unchecked")) for mark in rest["marks"])
        self.arrivals.append((time.time(), rest["matched"]))


class _Socket(asyncio.Protocol):
    """The websockets package takes as long to read a frame as the server does to send it, on the same two cores."""

    def __init__(self, viewer, url):
        self._viewer, self._url = viewer, url
        self._topics = [
            ("messages", viewer.feed),
            ("subjects", {"bus": viewer.feed["bus"]}),
            *_BESIDE.items(),
        ]
        self._unread, self._is_open, self._unacknowledged = b"", False, 0
        self.ended = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self._transport = transport
        lines = [
            f"GET {self._url.path}/ws HTTP/1.1",
            f"Host: {self._url.netloc}",
            f"Authorization: Bearer {self._viewer.token}",
            "Connection: Upgrade",
            "Upgrade: websocket",
            "Sec-WebSocket-Version: 13",
            f"Sec-WebSocket-Key: {'A' * 22}==",
        ]
        transport.write("\r\n".join([*lines, "", ""]).encode())

    def connection_lost(self, error):
        if not self.ended.done():
            is_own = error and not isinstance(error, OSError)
            self.ended.set_exception(error) if is_own else self.ended.set_result(None)

    def _send(self, opcode, data):
        if not self._transport.is_closing():
            self._transport.write(Frame(opcode, data).serialize(mask=True))

    def _subscribe(self, number):
        topic, params = self._topics[number]
        request = {"type": "subscribe", "id": number, "topic": topic, "params": params}
        self._send(Opcode.TEXT, msgspec.json.encode(request))

    def data_received(self, data):
        data, at = self._unread + data, 0
        if not self._is_open and b"\r\n\r\n" in data:
            if not data.startswith(b"HTTP/1.1 101"):
                self._transport.abort()
                return
            self._is_open, at = True, data.index(b"\r\n\r\n") + 4
            for number in range(len(self._topics)):
                self._subscribe(number)
        while self._is_open and at + 2 <= len(data):
            size = data[at + 1]
            start = at + _HEAD_BYTES.get(size, 2)
            end = start + (size if size < 126 else int.from_bytes(data[at + 2 : start]))
            if end > len(data):
                break
            self._take(data[at] & 0x0F, data[start:end])
            at = end
        self._unread = data[at:]

    def _take(self, opcode, frame):
        if opcode != _TEXT:
            self._send(Opcode.PONG, frame) if opcode == Opcode.PING else self._transport.abort()
            return
        kind, sequence, number = _HEAD.match(frame).groups()
        if kind == b"data" and number == _FEED_ID:
            self._viewer.count(frame)
        elif kind == b"error":
            assert msgspec.json.decode(frame)["retry"], frame
            asyncio.get_running_loop().call_later(1, self._subscribe, int(number))
        self._unacknowledged += len(frame)
        if kind == b"ping" or self._unacknowledged > _ACKNOWLEDGE_BYTES:
            self._send(Opcode.TEXT, b'{"type":"ack","seq":%s}' % sequence)
            self._unacknowledged = 0
