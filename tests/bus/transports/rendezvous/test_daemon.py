import socket

import pytest

from bus.codecs import values
from bus.fields import Field, FieldType
from bus.transports.rendezvous.daemon.peer import LINGER_US, HangUp, Peer
from bus.transports.rendezvous.envelopes import (
    CANCEL,
    LISTEN,
    text_field,
    write_envelope,
    write_fields,
    write_interest,
)
from tests.support.brokers.transcript import CONNECTIONS, FROM_CLIENT, FROM_DAEMON, sent
from tests.support.servers import RendezvousDaemon
from tests.support.waiting import wait_for


class Client:
    def __init__(self, services):
        self.heard, self.complaints = [], []
        self.peer = Peer(services, self.heard.append, self.complaints.append)

    @classmethod
    def joined(cls, services, *patterns):
        client = cls(services)
        client.say(
            sent("subscriber", FROM_CLIENT, 8), *(write_interest(LISTEN, pattern) for pattern in patterns)
        )
        client.heard.clear()
        return client

    def say(self, *chunks, now_us=0):
        for chunk in chunks:
            self.peer.receive(chunk, now_us)

    def advisories(self):
        return [values(frame)["data"]["ADV_NAME"] for frame in self.heard]


def test_daemon_answers_the_transcripts_clients_byte_for_byte():
    services = {}
    clients = {name: Client(services) for name in CONNECTIONS}
    # The daemon's token is its clock.
    clocks = {"subscriber": 0x6637185973703, "publisher": 0x66371859745E8, "refused": 0x66371859745E8}

    def play(name, start, end):
        for step in CONNECTIONS[name][start:end]:
            if step["direction"] == FROM_CLIENT:
                clients[name].say(
                    *(bytes([byte]) for byte in bytes.fromhex(step["hex"])), now_us=clocks[name]
                )

    for turn in [
        ("subscriber", 0, 13),
        ("publisher", 0, 12),
        ("subscriber", 13, None),
        ("publisher", 12, None),
    ]:
        play(*turn)
    with pytest.raises(HangUp, match="code 5"):
        play("refused", 0, None)
    for name, client in clients.items():
        assert b"".join(client.heard).hex() == sent(name, FROM_DAEMON).hex(), name


def test_envelope_is_relayed_untouched_and_once():
    services = {}
    listener, sender = Client.joined(services, "A.*", "A.>", ">"), Client.joined(services)
    listener.heard.clear()
    envelope = write_fields(
        text_field("extra", "x"), text_field("mtype", "D"), Field("sub", FieldType.SUBJECT, "A.B")
    )
    sender.say(envelope)
    assert listener.heard == [envelope]


def test_two_listens_need_two_cancels_and_leaving_is_announced():
    services = {}
    monitor, client = (
        Client.joined(services, "_RV.INFO.SYSTEM.>"),
        Client.joined(services, "A", "A", "_INBOX.x"),
    )
    client.say(write_interest(CANCEL, "A"), write_envelope("A", write_fields()))
    assert len(client.heard) == 1
    client.peer.close(0)
    assert monitor.advisories() == [
        "SESSION.START.7F000001",
        *["LISTEN.START.A"] * 2,
        *["LISTEN.STOP.A"] * 2,
        "SESSION.STOP.7F000001",
    ]


def test_network_can_change_once_a_service_has_been_left_alone():
    services = {}
    Client.joined(services).peer.close(0)
    with pytest.raises(HangUp):
        Client(services).say(sent("refused", FROM_CLIENT), now_us=LINGER_US - 1)
    Client(services).say(sent("refused", FROM_CLIENT), now_us=LINGER_US)
    assert services[7500].network == "lo"


def test_bad_envelope_is_reported_and_garbage_ends_the_connection():
    client = Client.joined({})
    client.say(write_interest(LISTEN, "A.>.B"))
    assert "put it last" in client.complaints[0]
    with pytest.raises(HangUp):
        client.say(b"garbage!")


def test_slow_client_is_dropped_and_the_others_go_on(tmp_path, started, monkeypatch):
    monkeypatch.setenv("BUSBOARD_DAEMON_CLIENT_BYTES", "1MiB")
    daemon = started(RendezvousDaemon(tmp_path))
    address, body = ("127.0.0.1", daemon.port), write_fields(text_field("DATA", "x" * 1_000_000))
    with socket.create_connection(address) as slow, socket.create_connection(address) as sender:
        slow.sendall(sent("subscriber", FROM_CLIENT, 11))
        sender.sendall(sent("publisher", FROM_CLIENT, 10))

        def flood():
            sender.sendall(write_envelope("DEMO.ABC.PRICE", body))
            return "dropped as a slow client" in daemon.log_file.read_text()

        wait_for(flood)
        sender.sendall(
            write_envelope("_INBOX.7F000001.6637185974A14.2", write_fields(text_field("DATA", "still here")))
        )
        heard = b""
        while b"still here" not in heard:
            heard += sender.recv(65536)
