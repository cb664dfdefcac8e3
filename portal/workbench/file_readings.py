"""How a file of messages is read, for a dry run."""

from collections.abc import Callable, Iterable
from typing import BinaryIO

from bus.codecs import preview
from bus.files import read_file
from bus.files.rows import COLUMNS
from bus.message import Message
from bus.text.encodings import Charset
from bus.times import format_time
from portal.core.http.file_readings import SHOWN_ROWS, FileReading, ReadingParams, file_reading


def message_reading(
    file: BinaryIO,
    name: str,
    params: ReadingParams,
    charset: Charset,
    check: Callable[[Iterable[Message]], Iterable[Message]] = iter,
) -> FileReading:
    layout = params.layout()
    with file_reading(charset, layout) as reading:
        reading.known_names, reading.headings = list(COLUMNS), ["subject", "time", "payload"]
        for message in check(read_file(file, name, charset, layout)):
            reading.count(_cells(message) if reading.rows < SHOWN_ROWS else [])
    return reading


def _cells(message: Message) -> list[str | None]:
    time = format_time(message.time_us) if message.time_us else ""
    return [message.subject, time, None if message.is_null else preview(message.payload, 300).text]
