"""A client of the page's socket."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.waiting import PATIENCE_SECONDS


class PageClient:
    def __init__(self, socket):
        self.socket = socket
        self._next_id = 0

    def subscribe(self, topic, **params):
        self._next_id += 1
        self.socket.send(
            json.dumps({"type": "subscribe", "id": self._next_id, "topic": topic, "params": params})
        )

    def acknowledge(self, frame):
        self.socket.send(json.dumps({"type": "ack", "seq": frame["seq"]}))

    def frame(self, acknowledge=True):
        """The next frame but for pings."""
        for _ in range(PATIENCE_SECONDS // 5):
            frame = json.loads(self.socket.recv(PATIENCE_SECONDS))
            if acknowledge:
                self.acknowledge(frame)
            if frame["type"] != "ping":
                return frame
        raise AssertionError("only pings came")

    def first_frame(self, topic, **params):
        """Subscribes only for that one."""
        self.subscribe(topic, **params)
        while (frame := self.frame())["id"] != self._next_id:
            pass
        self.socket.send(json.dumps({"type": "unsubscribe", "id": self._next_id}))
        return frame

    def data(self, until=lambda data: True):
        for _ in range(PATIENCE_SECONDS):
            frame = self.frame()
            assert frame["type"] == "data", frame
            if until(frame["data"]):
                return frame["data"]
        raise AssertionError(f"the last frame was {frame}")

    def feed_frames(self, matched):
        """Frames of the `messages` topic, until they account for this many matches."""
        frames = []
        while sum(frame["matched"] for frame in frames) < matched:
            frames.append(self.data())
        return frames


@contextmanager
def open_socket(installation, headers=None, origin=None, **options):
    headers = {"Authorization": f"Bearer {installation.token('admin')}"} if headers is None else headers
    url = f"ws://127.0.0.1:{installation.port}/ws"
    with connect(url, additional_headers=headers, origin=origin, proxy=None, **options) as socket:
        yield PageClient(socket)
