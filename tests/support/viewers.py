"""Hundreds of Traffic pages in one process. They read every byte, and decode only what a test asks about."""

import asyncio
import json
import re
import time
from contextlib import suppress

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

# What the page subscribes to beside its feed.
_BESIDE = {"buses": {}, "alert_counts": {}, "storage": {"only_trouble": True}}
_FEED_ID = 0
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
            url = self.urls[self.connections % len(self.urls)].replace("http", "ws", 1) + "/ws"
            headers = {"Authorization": f"Bearer {self.token}"}
            with suppress(OSError, WebSocketException):
                async with connect(
                    url,
                    additional_headers=headers,
                    proxy=None,
                    compression=None,
                    ping_interval=None,
                    open_timeout=60,
                ) as socket:
                    await self._watch(socket)
            await asyncio.sleep(0.5)

    async def _watch(self, socket):
        topics = [("messages", self.feed), ("subjects", {"bus": self.feed["bus"]}), *_BESIDE.items()]

        async def subscribe(number):
            topic, params = topics[number]
            await socket.send(
                json.dumps({"type": "subscribe", "id": number, "topic": topic, "params": params})
            )

        for number in range(len(topics)):
            await subscribe(number)
        unacknowledged = 0
        while True:
            frame = await socket.recv(decode=False)
            kind, sequence, number = _HEAD.match(frame).groups()
            if kind == b"error":
                assert json.loads(frame)["retry"], frame
                await asyncio.sleep(1)
                await subscribe(int(number))
            elif kind == b"data" and int(number) == _FEED_ID:
                self._count(frame)
            unacknowledged += len(frame)
            if kind == b"ping" or unacknowledged > _ACKNOWLEDGE_BYTES:
                await socket.send(f'{{"type":"ack","seq":{int(sequence)}}}')
                unacknowledged = 0

    def _count(self, frame):
        rest = json.loads(b"{" + frame[frame.rindex(b'"marks":') : -1])
        self.feed["resume"] = rest["position"]
        self.matched += rest["matched"]
        self.has_gap |= any(mark["id"].startswith(("gap", "unchecked")) for mark in rest["marks"])
        self.arrivals.append((time.time(), rest["matched"]))
