"""NATS servers as sites run them, and their applications, which use nats-py and know nothing of Busboard."""

import json
from contextlib import asynccontextmanager

import nats

from tests.support.brokers.jetstream import JetStreamServer
from tests.support.servers import NatsServer, free_port
from tests.support.waiting import wait_for


def hub_and_leaf(folder, started, *, current):
    """Only the hub has JetStream."""
    port = free_port()
    hub = started(JetStreamServer(folder, f'leafnodes {{listen: "127.0.0.1:{port}"}}', current=current))
    remotes = f'leafnodes {{remotes: [{{url: "nats://127.0.0.1:{port}"}}]}}'
    leaf = started(NatsServer(folder, remotes, current=current))
    wait_for(lambda: "Leafnode connection created" in hub.log_file.read_text())
    return hub, leaf


class _Client(nats.NATS):
    async def flush(self):
        """nats-py writes its ping ahead of buffered commands, so the first only pushes those out."""
        await super().flush()
        await super().flush()


@asynccontextmanager
async def application(server, **options):
    client = _Client()
    await client.connect(server.url, allow_reconnect=False, **options)
    try:
        yield client
    finally:
        await client.close()


async def answer(request):
    await request.respond(b"7")


async def connections(client):
    """Those of the client's own server, as the server lists them."""
    question = {"subscriptions": True, "server_name": client._server_info["server_name"]}
    answer = await client.request("$SYS.REQ.SERVER.PING.CONNZ", json.dumps(question).encode(), timeout=5)
    return json.loads(answer.data)["data"]["connections"]


async def busboard_subscriptions(client):
    """But for the inbox of its own questions."""
    return {
        pattern
        for each in await connections(client)
        if each.get("name") == "busboard"
        for pattern in each.get("subscriptions_list", [])
        if not pattern.startswith("_INBOX.busboard-jetstream.")
    }
