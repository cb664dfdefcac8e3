import pytest
from nats.errors import ProtocolError

from bus.transports.nats.parser import BatchParser

STREAM = (
    b"MSG a 1 6\r\nPING\r\n\r\nPING\r\nMSG b.c 22 7 0\r\n\r\n+OK\r\n"
    b"HMSG d 1 18 19\r\nNATS/1.0\r\nh: v\r\n\r\nx\r\nHMSG e 1 r 16 16\r\nNATS/1.0 503\r\n\r\n\r\n"
)


class Client:
    def __init__(self):
        self.seen = []

    async def _process_ping(self):
        self.seen.append("ping")

    def on_messages(self, messages):
        self.seen += [(each.subject, each.reply, each.headers, each.payload) for each in messages]


async def parsed(*chunks):
    client = Client()
    parser = BatchParser(client, client.on_messages)
    for chunk in chunks:
        await parser.parse(chunk)
    return client.seen


async def test_stream_is_read_alike_wherever_it_is_split():
    splits = [[STREAM[:at], STREAM[at:]] for at in range(len(STREAM))] + [[bytes([byte]) for byte in STREAM]]
    for chunks in splits:
        assert await parsed(*chunks) == [
            ("a", None, (), b"PING\r\n"),
            "ping",
            ("b.c", "7", (), b""),
            ("d", None, (("h", "v"),), b"x"),
            ("e", "r", (("Status", "503"),), b""),
        ]


@pytest.mark.parametrize(
    "garbage", [b"HTTP/1.1 400\r\n", b"MSG a\r\n", b"x" * 2_000_000], ids=["line", "cut", "endless"]
)
async def test_garbage_is_a_protocol_error(garbage):
    with pytest.raises(ProtocolError):
        await parsed(garbage)
