"""A kind of bus that needs no server: a file to which each message adds the line `SLOT TIME PAYLOAD`."""

import asyncio
from pathlib import Path

from bus.log import Entry, Extent
from bus.log.messages import message_batches
from bus.message import Message
from bus.subjects import Syntax
from bus.times import now_us
from bus.transports.base import BusKind, Delivery, Option, RefusedError, TransportError, Words
from bus.transports.capabilities import NoStreamError, StoredHistory, StreamEnd, StreamSummary

SYNTAX = Syntax(separator="|", one="?", rest="~", inbox_prefix=None, control="!", control_example="!|~")


def read(file):
    try:
        lines = Path(file).read_bytes().split(b"\n")[:-1]
    except OSError as error:
        raise TransportError(f"cannot read {file}: {error.strerror}") from None
    parts = (line.split(b" ", 2) for line in lines)
    return [Message(slot.decode(), payload, int(time_us)) for slot, time_us, payload in parts]


def append(file, messages):
    with Path(file).open("ab") as spool:
        spool.writelines(b"%s %d %s\n" % (each.subject.encode(), now_us(), each.payload) for each in messages)


class SpoolTransport:
    def __init__(self, options):
        self.file, self.denied, self.steps = options["file"], {}, []

    async def connect(self):
        self.seen = len(read(self.file))
        self.steps = [f"opened {self.file}"]

    async def subscribe(self, patterns):
        self.is_wanted = SYNTAX.matcher(patterns)

    async def receive(self):
        while not (new := read(self.file)[self.seen :]):  # noqa: ASYNC110 - nothing tells of a file's growth
            await asyncio.sleep(0.05)
        self.seen += len(new)
        return Delivery([each for each in new if self.is_wanted(each.subject)], {}, ())

    def check(self, message):
        SYNTAX.check_subject(message.subject)
        if message.reply or message.headers or b"\n" in message.payload:
            raise RefusedError("a spool carries a slot and one line, and nothing else")

    async def publish(self, messages):
        for message in messages:
            self.check(message)
        append(self.file, messages)

    async def close(self):
        """The file is open only while it is read or written."""


class Lines:
    """The file as a history, numbered from 1."""

    def __init__(self, messages):
        self.messages = messages

    async def extent(self):
        return Extent(0, 1, 1, 1, len(self.messages) + 1, 0, self.messages[0].time_us if self.messages else 0)

    async def entry_at(self, sequence):
        for batch in message_batches(self.messages[sequence - 1 : sequence]):
            return Entry(b"%d-0" % sequence, sequence, batch)
        return None

    async def start_of_time(self, time_us):
        return 1 + sum(each.time_us < time_us for each in self.messages)

    async def forward(self, start, end):
        for sequence in range(start, end):
            yield await self.entry_at(sequence)

    async def backward(self, start, end):
        for sequence in reversed(range(start, end)):
            yield await self.entry_at(sequence)


class Archive:
    def __init__(self, options):
        self.file = Path(options["file"])

    async def summaries(self):
        if not (messages := read(self.file)):
            return []
        ends = StreamEnd(1, messages[0].time_us), StreamEnd(len(messages), messages[-1].time_us)
        size = self.file.stat().st_size
        return [StreamSummary(self.file.name, [SYNTAX.everything], "for ever", len(messages), size, *ends)]

    def history(self, name):
        if name != self.file.name:
            raise NoStreamError(f"there is no stream {name!r}; use {self.file.name}")
        return Lines(read(self.file))


SPOOL = BusKind(
    "spool",
    "Spool file",
    SYNTAX,
    SpoolTransport,
    (
        Option("file", "File", "It must exist.", required=True),
        Option("passphrase", "Passphrase", secret=True, section="Login"),
    ),
    words=Words("slot", "slots"),
    stored_history=StoredHistory("Archive", Archive),
)
