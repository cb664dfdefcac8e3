"""Connects a page's socket to the topics that it subscribes to."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.db import DatabaseError
from pydantic import ValidationError

from bus.errors import BusboardError
from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.core.http.problems import ANSWERABLE, describe
from portal.core.http.schemas import Problem
from portal.sockets.access import access_watch, headers_of, origin_is_ours, socket_principal
from portal.sockets.outlets import SEND_TEXT, Outlet, current_outlet
from portal.sockets.shared_frames import Serialized
from portal.sockets.topics import all_topics
from portal.sockets.window import Window

logger = logging.getLogger(__name__)

BAD_REQUEST, LOGGED_OUT, ROLE_CHANGED = 4400, 4401, 4409
MAX_SUBSCRIPTIONS = 160
# daphne closes a socket on which anything over 1 MiB is sent.
MAX_FRAME_BYTES = 1000 * 1000
_PING_SECONDS = 5


class Subscribe(msgspec.Struct, tag="subscribe"):
    id: int
    topic: str
    params: dict[str, Any] = {}


class Unsubscribe(msgspec.Struct, tag="unsubscribe"):
    id: int


class Ack(msgspec.Struct, tag="ack"):
    seq: int


_decode_request = msgspec.json.Decoder(Subscribe | Unsubscribe | Ack).decode


class PageSocket(AsyncWebsocketConsumer):
    """It has no channel of its own: AccessWatch listens for the whole process."""

    def __init__(self) -> None:
        super().__init__()
        self._principal: Principal | None = None
        self._window = Window()
        self._subscriptions: dict[int, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Any, receive: Callable[[], Awaitable[Any]], send: Any) -> None:
        """For every acknowledgement, Channels would start a task, and hop to a thread to tidy SQL connections."""
        self.scope, self.base_send = scope, send
        try:
            while (message := await receive())["type"] != "websocket.disconnect":
                await getattr(self, message["type"].replace(".", "_"))(message)
        finally:
            self._stop_tasks()

    async def connect(self) -> None:
        headers = headers_of(self.scope)
        if self.scope["path"] != f"{settings.ROOT_PATH}ws" or not origin_is_ours(headers):
            await self.close()
            return
        change = access_watch.next_change()
        self._principal = await in_thread(socket_principal, headers)
        if self._principal is None and "origin" not in headers:
            await self.close()
            return
        # A page learns a close code only from a socket that has opened.
        await self.accept()
        if self._principal is None:
            await self.close(LOGGED_OUT)
            return
        self._spawn(self._ping())
        self._spawn(self._watch_access(change))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._principal is None:
            return
        try:
            request = _decode_request(text_data or bytes_data or b"")
        except (msgspec.DecodeError, RecursionError):
            await self._end(BAD_REQUEST, "expected JSON with the type subscribe, unsubscribe or ack")
            return
        if isinstance(request, Ack):
            self._window.acknowledge(request.seq)
            return
        if earlier := self._subscriptions.pop(request.id, None):
            earlier.cancel()
        if isinstance(request, Subscribe):
            self._subscriptions = {key: task for key, task in self._subscriptions.items() if not task.done()}
            if len(self._subscriptions) >= MAX_SUBSCRIPTIONS:
                await self._end(BAD_REQUEST, f"a socket may have {MAX_SUBSCRIPTIONS} subscriptions")
            else:
                self._subscriptions[request.id] = self._spawn(self._serve(self._principal, request))

    async def _serve(self, principal: Principal, request: Subscribe) -> None:
        try:
            await self._send_frames(principal, request)
        except ANSWERABLE as error:
            status, problem = describe(error)
            await self._send_error(request, problem, retry=status >= 500)
        except Exception:
            logger.exception("topic %s failed", request.topic)
            await self._send_error(
                request, Problem(detail="the server failed; its log has the cause"), retry=True
            )

    async def _send_frames(self, principal: Principal, request: Subscribe) -> None:
        topic = all_topics().get(request.topic)
        if topic is None:
            raise BusboardError(
                f"there is no topic {request.topic[:60]!r}; use one of {', '.join(all_topics())}"
            )
        principal.enter(topic.role, admits_restricted=topic.admits_restricted)
        try:
            params = topic.params.model_validate(request.params)
        except ValidationError as error:
            first = error.errors()[0]
            raise BusboardError(f"parameter {first['loc'][0]}: {first['msg']}") from None
        if send_text := self.scope.get(SEND_TEXT):
            current_outlet.set(self._outlet(request.id, send_text))
        async with aclosing(topic.open(principal, params)) as frames:
            await self._window.room()
            async for frame in frames:
                await self._send("data", f',"id":{request.id},"data":{Serialized.of(frame).json}')

    def _outlet(self, subscription: int, send_text: Callable[[str], None]) -> Outlet:
        window, numbered = self._window, self._numbered

        def send(frame: Serialized) -> bool:
            send_text(numbered("data", f',"id":{subscription},"data":{frame.json}'))
            return not window.is_full

        return Outlet(send, window.room)

    async def _send_error(self, request: Subscribe, problem: Problem, *, retry: bool) -> None:
        problem.detail = problem.detail[:2000]
        flag = "true" if retry else "false"
        await self._window.room()
        await self._send("error", f',"id":{request.id},"error":{problem.model_dump_json()},"retry":{flag}')

    def _numbered(self, kind: str, members: str) -> str:
        size = (len(members) if members.isascii() else len(members.encode())) + 40
        if size > MAX_FRAME_BYTES:
            raise BusboardError("this view is too large to send; narrow it")
        return f'{{"type":"{kind}","seq":{self._window.add(size)}{members}}}'

    async def _send(self, kind: str, members: str = "") -> None:
        """Returns when there is room for another frame."""
        await self.base_send({"type": "websocket.send", "text": self._numbered(kind, members)})
        if self._window.is_full:
            await self._window.room()

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(_PING_SECONDS)
            await self._send("ping")

    async def _watch_access(self, change: asyncio.Event) -> None:
        principal = self._principal
        while principal == self._principal:
            await change.wait()
            change = access_watch.next_change()
            with suppress(DatabaseError):
                principal = await access_watch.check_again(headers_of(self.scope))
        await self._end(LOGGED_OUT if principal is None else ROLE_CHANGED, "your access has changed")

    async def _end(self, code: int, reason: str) -> None:
        self._principal = None
        await self.close(code, reason)
        self._stop_tasks()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
