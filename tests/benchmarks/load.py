"""Senders that write prepared bytes to a socket, so that they are never the bottleneck."""

import socket
import time

PAYLOAD_BYTES = 200
CYCLE = 50_000


def payload(number, services=100):
    text = (
        f'{{"id":{number},"service":"service-{number % services}",'
        f'"price":{100 + number % 997 / 100},"qty":{number % 500},'
        '"ok":true,"timestamp":"2026-03-08T15:04:05.123456Z","note":"'
    )
    return f'{text:x<{PAYLOAD_BYTES - 2}}"}}'.encode()


def subject(number, subjects):
    number %= subjects
    return f"bench.g{number % 100}.s{number}"


def nats_frames(subjects, services=100):
    return [
        b"PUB %s %d\r\n%s\r\n" % (subject(n, subjects).encode(), PAYLOAD_BYTES, payload(n, services))
        for n in range(CYCLE)
    ]


def nats_socket(port):
    client = socket.create_connection(("127.0.0.1", port))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendall(b'CONNECT {"verbose":false}\r\n')
    return client


def _finish(client):
    # Closing with the server's greeting unread would reset the connection, and lose the last messages.
    client.sendall(b"PING\r\n")
    with client, client.makefile("rb") as replies:
        assert b"PONG\r\n" in replies


def flood(port, frames, count):
    """Sends `count` messages as fast as the server takes them, and returns the moment that it began."""
    whole, client = b"".join(frames), nats_socket(port)
    began = time.time()
    for sent in range(0, count, len(frames)):
        client.sendall(whole if count - sent >= len(frames) else b"".join(frames[: count - sent]))
    _finish(client)
    return began


def paced(pipe, port, subjects, rate, seconds, services=100):
    """Message n is due at began + n / rate. Sends `began` through the pipe, and then None when done."""
    frames, client = nats_frames(subjects, services), nats_socket(port)
    began, sent = time.time(), 0
    pipe.send(began)
    while sent < rate * seconds:
        due = min(int((time.time() - began) * rate) + 1, rate * seconds)
        client.sendall(b"".join(frames[number % CYCLE] for number in range(sent, due)))
        sent = due
        time.sleep(0.002)
    _finish(client)
    pipe.send(None)
