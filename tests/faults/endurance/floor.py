"""The demo's trading floor at any rate: its configuration on a NATS bus, and its three kinds of message, numbered."""

import struct
import time
from contextlib import suppress
from importlib.resources import files

import yaml
from confluent_kafka import Producer

from bus.codecs import encode
from bus.fields import Field, FieldType
from tests.benchmarks.load import nats_socket

BUS, BANK, PAYMENTS = "floor", "bank", "payments"
SERVICES = ("pricing", "risk", "booking")
SYMBOLS = [f"S{number:03}" for number in range(200)]
# Of every ten messages, by the last digit of their number.
ORDER, QUOTES = 0, (1, 2)
_OPEN_ORDERS = 2000
_PLACEHOLDER = 0x0123456789ABCDEF


def configuration(url, hook, kafka):
    """Beside the demo's, a Kafka bus of payments with a consumer group, and a flow across both buses."""
    demo = files("portal.demo")
    sections = yaml.safe_load((demo / "floor.yaml").read_text().replace("bus: local", f"bus: {BUS}"))
    sections["metrics"][0]["schema"] = (demo / "services.xml").read_text()
    sections["rules"][0]["actions"] = [hook.action()]
    del sections["rules"][2:]
    steps = [
        {"name": "placed", "bus": BUS, "subject": "demo.orders.new", "key": "id"},
        {"name": "paid", "bus": BANK, "subject": PAYMENTS, "key": "order_id", "within": "5m"},
    ]
    kafka.topic(3, PAYMENTS)
    kafka.commit("billing", PAYMENTS, {0: 0})
    buses = [
        {"name": BUS, "kind": "nats", "url": url, "subjects": [">"]},
        {"name": BANK, "kind": "kafka", "url": kafka.url, "subjects": [PAYMENTS]},
    ]
    return {"buses": buses, "flows": [{"name": "order", "steps": steps}]} | sections


def _quote_template(symbol):
    fields = [
        Field("symbol", FieldType.STRING, symbol),
        Field("bid", FieldType.F64, 99.5),
        Field("ask", FieldType.F64, 100.5),
        Field("size", FieldType.U32, 0x7FFFFFF1),
        Field("n", FieldType.U64, _PLACEHOLDER),
    ]
    return encode(fields, "rendezvous")[:-8]


_QUOTES = [_quote_template(symbol) for symbol in SYMBOLS]
_SIZE_AT = _QUOTES[0].index(struct.pack(">I", 0x7FFFFFF1))


def order_of(number):
    """Its id, and whether this places it. Each is filled a while after it was placed."""
    turn, is_new = divmod(number // 10, 2)
    return turn if is_new else turn - _OPEN_ORDERS, bool(is_new)


def symbol_of(number):
    return SYMBOLS[number // 10 % len(SYMBOLS)]


def message(number, rate):
    """Risk is slow for 15 s of every minute."""
    digit = number % 10
    if digit == ORDER:
        order_id, is_new = order_of(number)
        status = b"new" if is_new else b"filled"
        return b"demo.orders." + status, (
            b'{"id":%d,"symbol":"%s","side":"buy","qty":%d,"price":101.25,"account":{"book":"EQ-1"},"status":"%s","n":%d}'
            % (order_id, symbol_of(number).encode(), 100 + order_id % 900, status, number)
        )
    if digit in QUOTES:
        template, size = _QUOTES[number // 10 % len(SYMBOLS)], struct.pack(">I", number % 2**31)
        payload = template[:_SIZE_AT] + size + template[_SIZE_AT + 4 :] + struct.pack(">Q", number)
        return f"demo.quotes.equity.{symbol_of(number)}".encode(), payload
    service = SERVICES[number % 3]
    duration_us = (40_000 + number % 997 * 40) * (
        9 if service == "risk" and 20 <= number // rate % 60 < 35 else 1
    )
    return f"demo.calls.{service}".encode(), (
        b'{"id":%d,"service":"%s","duration_us":%d,"ok":%s,"n":%d}'
        % (number, service.encode(), duration_us, b"true" if number % 61 else b"false", number)
    )


def number_of(logged):
    payload = logged.payload
    return (
        int(payload[payload.rindex(b":") + 1 : -1]) if payload[:1] == b"{" else int.from_bytes(payload[-8:])
    )


def send(port, rate, seconds):
    """Like any plain publisher, it loses what falls due while the broker is away."""
    began, sent, client = time.monotonic(), 0, None
    while sent < rate * seconds:
        due = min(int((time.monotonic() - began) * rate) + 1, rate * seconds)
        try:
            client = client or nats_socket(port)
            messages = (message(number, rate) for number in range(sent, due))
            client.sendall(
                b"".join(b"PUB %s %d\r\n%s\r\n" % (subject, len(data), data) for subject, data in messages)
            )
            client.setblocking(False)
            with suppress(BlockingIOError):
                client.sendall(b"PONG\r\n" * client.recv(65536).count(b"PING"))
            client.setblocking(True)
        except OSError:
            client = None
        sent = due
        time.sleep(0.01)
    time.sleep(0.5)  # closing with anything unread would reset the connection


def payments_of(rate, seconds):
    return rate * seconds // 20


def pay(settings, rate, seconds):
    """For each order, about when it is placed."""
    began, sent = time.monotonic(), 0
    with Producer(settings | {"enable.idempotence": True}) as producer:
        while sent < payments_of(rate, seconds):
            due = int(payments_of(rate, min(time.monotonic() - began, seconds)))
            for order_id in range(sent, due):
                producer.produce(PAYMENTS, b'{"order_id":%d,"amount":12.5}' % order_id, b"%d" % order_id)
            sent = due
            producer.poll(0)  # its queue holds each message until the delivery has been reported
            time.sleep(0.1)
