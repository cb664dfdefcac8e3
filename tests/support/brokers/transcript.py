"""A recorded conversation between the open-source sassrv daemon and its own client library."""

import json
from pathlib import Path

from bus.transports.rendezvous.session import Session

CONNECTIONS = {
    connection["name"]: connection["steps"]
    for connection in json.loads(Path(__file__).with_name("handshake.json").read_text())["connections"]
}
TOKENS = {"subscriber": "6637185973C0F", "publisher": "6637185974A14", "refused": "0"}
FROM_DAEMON, FROM_CLIENT = "daemon->client", "client->daemon"


def sent(name, direction, count=None):
    return b"".join(
        bytes.fromhex(step["hex"]) for step in CONNECTIONS[name][:count] if step["direction"] == direction
    )


def new_session(name):
    return Session("7500", "lo" if name == "refused" else "", "nobody", TOKENS[name])
