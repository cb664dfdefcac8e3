"""What the writer of the released installation and its tests agree on."""

from pathlib import Path

from tests.support.areas.streams import json_message
from tests.support.servers import NatsServer

RELEASE = Path(__file__).with_name("0.1.0")
# Its data folder's parent, of which its ledger's stored path tells.
WRITTEN_IN = Path("/tmp/busboard-0.1.0")
HOST = "shop-host"
NATS_URL = "nats://nats.invalid:4222"
USER, PASSWORD = "ada", "not-a-real-password"
SERVICES = 4
# Orders 0 to this have been counted.
WRITTEN = 30
SLOW = {5: 5000, 26: 6000}


def nats_with_login(folder):
    return NatsServer(folder, f'authorization {{ user: {USER}, password: "{PASSWORD}" }}')


def orders(first, end, took=SLOW):
    """One in `took` takes that long, and so sets the rule `slow`, or with 0 clears it."""
    return [
        json_message(
            f"orders.s{n % SERVICES}",
            n=n,
            service=f"s{n % SERVICES}",
            took=took.get(n, 10),
            timestamp="2021-01-04T00:00:00Z",
            card="not-a-real-card",
        )
        for n in range(first, end)
    ]
