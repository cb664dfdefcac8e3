"""Asks a server what its clients subscribe to, and what its streams store.

Only the connection's own cluster counts. A subscription here to what is used beyond a leaf link or a gateway
would draw that side's traffic across.
"""

from typing import NamedTuple

import msgspec

from bus.transports.nats.api import ApiConnection, ApiError, NoRespondersError
from bus.transports.nats.jetstream import list_streams
from bus.transports.nats.own_requests import INSTALLATION_CLIENTS, request_body

CONNECTIONS_SUBJECT = "$SYS.REQ.SERVER.PING.CONNZ"
_PAGE = 1024
_ANSWER_SECONDS = 3
# How many servers a cluster has is not known, so their answers end with a silence.
_SILENCE_SECONDS = 0.2
# A server that misses a round has hardly lost all its clients.
_ROUNDS_REMEMBERED = 3


class Found(NamedTuple):
    patterns: set[str]
    # Of the answers, which is what asking costs the server.
    size_bytes: int


class _Client(msgspec.Struct):
    kind: str = "Client"
    name: str = ""
    subscriptions_list: list[str] = []


class _Clients(msgspec.Struct):
    total: int = 0
    connections: list[_Client] | None = None


class _Server(msgspec.Struct):
    id: str
    cluster: str = ""


class _Answer(msgspec.Struct):
    server: _Server
    data: _Clients | None = None


class Discovery:
    """Each method raises ApiError where the server refuses, and TimeoutError where it does not answer."""

    def __init__(self, connection: ApiConnection) -> None:
        self._connection = connection
        self._round = 0
        # For each server, the round in which it last answered, and what.
        self._servers: dict[str, tuple[int, set[str]]] = {}

    async def subscriptions(self) -> Found:
        self._round += 1
        heard: dict[str, set[str]] = {}
        offset = total = size_bytes = 0
        while offset == 0 or offset < total:
            for server, clients, size in await self._page(offset):
                heard.setdefault(server, set()).update(
                    pattern
                    for client in clients.connections or ()
                    # Two Busboards would keep each other's subscriptions alive for ever.
                    if client.kind == "Client" and client.name not in INSTALLATION_CLIENTS
                    for pattern in client.subscriptions_list
                )
                total, size_bytes = max(total, clients.total), size_bytes + size
            offset += _PAGE
        self._servers = {
            server: last
            for server, last in self._servers.items()
            if last[0] > self._round - _ROUNDS_REMEMBERED
        } | {server: (self._round, patterns) for server, patterns in heard.items()}
        return Found(set().union(*(patterns for _, patterns in self._servers.values())), size_bytes)

    async def _page(self, offset: int) -> list[tuple[str, _Clients, int]]:
        client = self._connection.client
        # The server's filters match parts of names, so the answers are checked too.
        where = {"cluster": client.cluster} if client.cluster else {"server_name": client.server_name}
        body = request_body({"subscriptions": True, "offset": offset, "limit": _PAGE, **where})
        pages: list[tuple[str, _Clients, int]] = []
        async with self._connection.ask(CONNECTIONS_SUBJECT, body) as answers:
            while content := await answers.next(_SILENCE_SECONDS if pages else _ANSWER_SECONDS):
                try:
                    answer = msgspec.json.decode(content, type=_Answer)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # from a client that answers whatever it hears
                is_peer = bool(client.cluster) and answer.server.cluster == client.cluster
                if answer.data and (is_peer or answer.server.id == client.server_id):
                    pages.append((answer.server.id, answer.data, len(content)))
                    if not client.cluster:
                        break
        if not pages:
            raise TimeoutError(f"the server does not answer {CONNECTIONS_SUBJECT}")
        return pages

    async def streams(self) -> Found:
        client, size_bytes = self._connection.client, 0

        async def ask(subject: str, body: bytes) -> bytes:
            nonlocal size_bytes
            async with self._connection.ask(subject, body) as answers:
                if (content := await answers.next(_ANSWER_SECONDS)) is None:
                    raise TimeoutError(f"the server does not answer {subject}")
            size_bytes += len(content)
            return content

        # In a cluster, the others may have JetStream.
        if not (client.has_jetstream or client.cluster):
            return Found(set(), 0)
        try:
            streams = await list_streams(ask)
        except (ApiError, TimeoutError) as error:
            if client.has_jetstream and not isinstance(error, NoRespondersError):
                raise
            return Found(set(), 0)
        patterns: set[str] = set()
        for stream in streams:
            cluster = stream.cluster.name if stream.cluster else ""
            if cluster == client.cluster if cluster else client.has_jetstream:
                patterns.update(stream.config.subjects)
        return Found(patterns, size_bytes)
