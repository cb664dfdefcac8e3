"""daphne, made to refuse an oversized request body early, and to leave a large one on disk.

On its own it takes a body of any size, and reads it all into memory before anybody is asked to log in.
"""

import asyncio
import gc
import io
from collections.abc import Callable
from functools import partial
from typing import IO, Any
from urllib.parse import unquote

from daphne.http_protocol import WebRequest
from daphne.server import Server
from django.conf import settings
from twisted.web.http import HTTPChannel

from bus.limits import KIB, MAX_FILE_BYTES, MIB
from bus.text.sizes import size_text
from portal.core.http.schemas import Problem
from portal.launch.direct_writes import unsent_bytes, write_directly
from portal.launch.text_frames import read_directly, send_text
from portal.sockets.outlets import SEND_TEXT

# These routes read a body only after the login is checked. Elsewhere, Django may parse a form before that.
_BULK_PATHS = ("api/v1/buses/", "api/v1/streams/", "api/v1/tables/", "api/v1/metrics/schemas/")
_FILE_PATH = "api/v1/recordings/file"
_UNSENT_BYTES = 4 * MIB
# A whole list as Base64, or a file of messages.
_LIST_PATHS = ("api/v1/lists/", "api/v1/editor/")
_FORM_BYTES = 8 * MIB
_CHUNK_BYTES = 256 * KIB
# A client that is still sending would miss the answer if the connection were closed at once.
_LINGER_SECONDS = 5
_UNCOLLECTED_BYTES = 64 * MIB
_BODY_FILE = "busboard.body_file"


def _limit_of(path: str) -> tuple[int, str]:
    """With the setting that it comes from, if any."""
    if path.startswith((_FILE_PATH, *_LIST_PATHS)):
        return MAX_FILE_BYTES, "BUSBOARD_MAX_FILE_BYTES"
    if path.startswith(_BULK_PATHS):
        return settings.DATA_UPLOAD_MAX_MEMORY_SIZE, "twice BUSBOARD_MAX_MESSAGE_BYTES"
    return _FORM_BYTES, ""


class _LimitedRequest(WebRequest):
    content: IO[bytes]
    body_file: IO[bytes] | None = None
    # Twisted tells a request its path only once the body has come.
    target = b""
    _room = 0

    def __init__(self, *args: Any) -> None:
        super().__init__(*args, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:
        path = unquote(self.target).removeprefix(settings.ROOT_PATH).removeprefix("/")
        self._limit, self._setting = _limit_of(path)
        self._room = self._limit
        super().gotLength(length)
        if length and length > self._limit:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if len(data) <= self._room:
            self._room -= len(data)
            super().handleContentChunk(data)
        elif not self.content.closed:
            self._refuse()

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:
        if self.content.closed:
            self.loseConnection()
            return
        if self.content.tell() > _CHUNK_BYTES:
            self.body_file, self.content = self.content, io.BytesIO()
        super().requestReceived(command, path, version)

    def _refuse(self) -> None:
        self._room = -1
        self.content.close()
        self.requestHeaders.removeHeader(b"Expect")  # or Twisted would invite the body
        limit = size_text(self._limit) + (f" ({self._setting})" if self._setting else "")
        detail = f"the request's body is larger than {limit}; send it in smaller parts"
        body = Problem(detail=detail).model_dump_json().encode()
        self.channel.transport.write(
            b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
            b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        self.channel.callLater(_LINGER_SECONDS, self.loseConnection)


class _LimitedChannel(HTTPChannel):
    def connectionMade(self) -> None:
        # Only now, since daphne names its own class after it has made the channel.
        self.requestFactory = _LimitedRequest  # type: ignore[assignment]
        super().connectionMade()  # type: ignore[no-untyped-call]

    def lineReceived(self, line: bytes) -> None:
        known = len(self.requests)
        super().lineReceived(line)  # type: ignore[no-untyped-call]
        for request in self.requests[known:]:
            request.target = line.partition(b" ")[2].partition(b" ")[0]


def _unsent_bytes(request: Any) -> int:
    return unsent_bytes(getattr(getattr(request, "channel", None), "transport", None))


class LimitedServer(Server):
    def __init__(self, application: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        super().__init__(self._with_body_file, *args, ready_callable=self._limit_requests, **kwargs)
        self._application = application
        self._uncollected = 0

    def _limit_requests(self) -> None:
        self.http_factory.protocol = _LimitedChannel

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        if scope["type"] == "websocket":
            write_directly(protocol.transport)
            read_directly(protocol)
            scope = scope | {SEND_TEXT: partial(send_text, protocol)}
        return super().create_application(
            protocol, scope | {_BODY_FILE: getattr(protocol, "body_file", None)}
        )

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """A download waits for its reader, where daphne would gather all of it in memory."""
        if text := message.get("text"):
            send_text(protocol, text)
            return
        await super().handle_reply(protocol, message)
        while message.get("more_body") and _unsent_bytes(protocol) > _UNSENT_BYTES:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    async def _with_body_file(
        self, scope: dict[str, Any], receive: Callable[..., Any], send: Callable[..., Any]
    ) -> None:
        if (file := scope.pop(_BODY_FILE)) is None:
            await self._application(scope, receive, send)
            return

        async def receive_file_first() -> Any:
            """daphne then ends the body, which it takes to be empty."""
            chunk = file.read(_CHUNK_BYTES)
            return {"type": "http.request", "body": chunk, "more_body": True} if chunk else await receive()

        with file:
            file.seek(0)
            await self._application(scope, receive_file_first, send)
            self._uncollected += file.tell()
        # Cycles keep a request and its errors alive, and Python collects them by their number, not their size.
        if self._uncollected > _UNCOLLECTED_BYTES:
            self._uncollected = 0
            gc.collect()
