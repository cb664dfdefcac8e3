"""The Rendezvous bridge beside the NATS bridge, with the same fields in each one's own format."""

import socket
import time
from contextlib import suppress
from statistics import median

from bus.transports.rendezvous.bodies import as_body
from bus.transports.rendezvous.daemon.peer import Peer
from bus.transports.rendezvous.envelopes import write_envelope
from tests.benchmarks import load
from tests.benchmarks.bridge import MESSAGES, ROUNDS, bridge_rate
from tests.support.servers import free_port


def _prepared_daemon(pipe, port):
    """Shakes hands as the development daemon does; then, at each word from the pipe, writes prepared bytes."""
    envelopes = b"".join(
        write_envelope(load.subject(n, 100), as_body(load.payload(n))) for n in range(load.CYCLE)
    )
    with socket.create_server(("127.0.0.1", port)) as server:
        pipe.send("listening")
        client, _ = server.accept()
        client.settimeout(0.05)
        peer = Peer({}, client.sendall, print)
        while True:
            while not pipe.poll():
                with suppress(TimeoutError):
                    peer.receive(client.recv(65536), 0)
            pipe.recv()
            client.settimeout(None)
            pipe.send(time.time())
            for _ in range(MESSAGES // load.CYCLE):
                client.sendall(envelopes)
            client.settimeout(0.05)


def rendezvous_bridge(bench):
    installation, server, port = bench.installation, bench.nats(), free_port()
    pipe, frames = bench.spawn(_prepared_daemon, port), load.nats_frames(100)
    pipe.recv()
    bus, nats_bus = (
        installation.add_bus("rendezvous", daemon=f"tcp:{port}"),
        installation.add_bus("nats", url=server.url, subjects=[">"]),
    )

    def rate(round_number):
        pipe.send("go")
        began = pipe.recv()
        return MESSAGES / (bench.wait_until_logged(f"bus:{bus}", round_number * MESSAGES) - began)

    rounds = [(rate(number), bridge_rate(bench, server, nats_bus, frames)) for number in range(1, ROUNDS + 1)]
    ours, nats = map(median, zip(*rounds, strict=True))
    bench.show("The NATS bridge", nats, "a second")
    bench.show("The Rendezvous bridge", ours, "a second")
    bench.check("  ratio", ours / nats, at_least=0.5)
