"""rvsnoop's record bundles: a zip with one entry for each message, named 0, 1, ...

entry:  RS02, a flag, four strings on the connection if it is set, subject, reply subject,
        time in milliseconds (8 bytes), length (4), a Rendezvous message
string: length (2), Java's modified UTF-8
"""

import io
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import BinaryIO

from bus.codecs import CodecError, decode, encode, rendezvous
from bus.fields import Field, FieldType
from bus.files.base import Losses, MessageFileError, in_range, too_large, within_limit, written_details
from bus.files.zip import Archive, Entry, Extras, write_archive
from bus.limits import KIB, MAX_DECODED_BYTES, MAX_INFLATED_BYTES, MAX_MESSAGE_BYTES
from bus.message import Message
from bus.text.sizes import size_text

_MAGIC = b"RS02"
_COMMENT = b"Busboard Record Bundle"
# A zip extra field of our own, which other readers skip: the microseconds past the entry's time.
_MICROSECONDS = 0x4242
_MAX_ENVELOPE_BYTES = 512 * KIB
_NUMBER = re.compile(r"[0-9]{1,18}")
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")
_LEFT_BY_FILE_MANAGERS = re.compile(r"/$|^__MACOSX/|(?:^|/)(?:\.DS_Store|Thumbs\.db)$")
_ONLY_RENDEZVOUS = "since .rbz holds only Rendezvous messages"
_LOST_DETAILS = {
    "birth": "the names that a Sparkplug birth gave its aliases are left out",
    **dict.fromkeys(("key", "key_base64"), "the key was dropped, since .rbz has no place for it"),
    "origin": "the origin was dropped, since .rbz has no place for it",
    "produced": "the producer's time was dropped, since .rbz has no place for it",
    "null": "the null payload became an empty one, since .rbz has no place for it",
}


def read_bundle(file: BinaryIO, name: str) -> Iterator[Message]:
    entry = None
    try:
        archive = Archive(file)
        for entry in _records(archive) if _survey(archive) else _sorted_records(archive):
            yield _message(archive.content(entry), entry.extras)
    except MessageFileError as error:
        raise MessageFileError(f"{name}{f', entry {entry.name[:60]}' if entry else ''}: {error}") from None


def _records(archive: Archive) -> Iterator[Entry]:
    return (entry for entry in archive.entries() if not _LEFT_BY_FILE_MANAGERS.search(entry.name))


def _number(entry: Entry) -> int:
    if not _NUMBER.fullmatch(number := entry.name.rpartition("/")[2]):
        raise MessageFileError(
            f"it holds {entry.name[:60]!r}, but the entries of a record bundle are named 0, 1, 2 and so on; "
            "unpack any other archive, and save a workbook as CSV"
        )
    return int(number)


def _survey(archive: Archive) -> bool:
    """Refuses a zip bomb before anything is inflated. Tells whether the entries are listed in order."""
    inflated = packed = last = 0
    is_in_order = True
    for entry in _records(archive):
        inflated, packed = inflated + entry.size, packed + entry.packed_size
        if entry.size > MAX_MESSAGE_BYTES + _MAX_ENVELOPE_BYTES:
            raise too_large(f"entry {entry.name[:60]} inflates to {size_text(entry.size)}, past")
        if inflated > MAX_INFLATED_BYTES:
            raise MessageFileError(
                f"it inflates to more than the limit of {size_text(MAX_INFLATED_BYTES)}; "
                "split it or raise BUSBOARD_MAX_INFLATED_BYTES"
            )
        if packed > archive.size:
            raise MessageFileError("its entries overlap or are cut short; copy or save the file again")
        number = _number(entry)
        is_in_order, last = is_in_order and number >= last, number
    return is_in_order


def _sorted_records(archive: Archive) -> Iterator[Entry]:
    """A bundle that was unpacked and packed again lists 10 before 2."""
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE entries (number, position)")
        places = ((_number(entry), entry.listed_at) for entry in _records(archive))
        database.executemany("INSERT INTO entries VALUES (?, ?)", places)
        for (position,) in database.execute("SELECT position FROM entries ORDER BY number, position"):
            yield archive.entry_at(position)


def _message(data: bytes, extras: Extras) -> Message:
    record = io.BytesIO(data)

    def take(size: int) -> bytes:
        if len(part := record.read(size)) < size:
            raise MessageFileError("the record is cut short; remove the entry, or save the file again")
        return part

    if not data.startswith(_MAGIC):
        raise MessageFileError(f"it starts with {data[:4]!r}, and a record with RS02; remove the entry")
    has_connection = take(5)[4]
    *_, subject, reply = [take(int.from_bytes(take(2))) for _ in range(6 if has_connection else 2)]
    time_ms = int.from_bytes(take(8), signed=True)
    time_us = time_ms * 1000 + int.from_bytes(extras.get(_MICROSECONDS, b""), "little") % 1000
    payload = within_limit(take(int.from_bytes(take(4))))
    if record.read(1) or not rendezvous.sniff(payload):
        raise MessageFileError("the record does not end in one Rendezvous message; remove the entry")
    return Message(
        _read_string(subject), payload, in_range(time_us, f"{time_ms} ms"), _read_string(reply) or None
    )


def _read_string(data: bytes) -> str:
    try:
        halves = data.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
        return halves if halves.isascii() else halves.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise MessageFileError(f"the subject {data[:60]!r} is not UTF-8; remove the entry") from None


def write_bundle(messages: Iterable[Message], losses: Losses) -> Iterator[bytes]:
    def entries() -> Iterator[tuple[str, bytes, Extras]]:
        inflated = 0
        for number, message in enumerate(messages):
            if message.headers:
                losses["the headers were dropped, since .rbz has no place for them"] += 1
            for name in written_details(message):
                losses[_LOST_DETAILS[name]] += 1
            time_ms, rest_us = divmod(message.time_us, 1000)
            try:
                payload = _as_rendezvous(message.payload, losses)
                envelope = (
                    _MAGIC + b"\0" + _write_string(message.subject) + _write_string(message.reply or "")
                )
            except (CodecError, MessageFileError) as error:
                raise MessageFileError(f"message {number + 1:,} does not fit in .rbz: {error}") from None
            record = envelope + time_ms.to_bytes(8, signed=True) + len(payload).to_bytes(4) + payload
            if (inflated := inflated + len(record)) > MAX_INFLATED_BYTES:
                losses[
                    f"written past {size_text(MAX_INFLATED_BYTES)}, so that reading the file "
                    "takes a higher BUSBOARD_MAX_INFLATED_BYTES"
                ] += 1
            yield str(number), record, {_MICROSECONDS: rest_us.to_bytes(2, "little")} if rest_us else {}

    return write_archive(entries(), _COMMENT)


def _write_string(text: str) -> bytes:
    halves = _BEYOND_16_BITS.sub(_surrogate_pair, text)
    data = halves.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(data) > 0xFFFF:
        raise MessageFileError(f"the subject {text[:60]!r} has more than 65,535 bytes; shorten it")
    return len(data).to_bytes(2) + data


def _surrogate_pair(character: re.Match[str]) -> str:
    high, low = divmod(ord(character[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _as_rendezvous(payload: bytes, losses: Losses) -> bytes:
    if rendezvous.sniff(payload):
        return payload
    if len(payload) <= MAX_DECODED_BYTES:
        with suppress(CodecError):
            format, fields = decode(payload)
            if all(field.name is not None for field in fields):
                converted = encode(fields, "rendezvous")
                losses[f"the {format} payload became Rendezvous fields, {_ONLY_RENDEZVOUS}"] += 1
                return converted
    # DATA is where tibrvsend puts its text.
    whole = Field("DATA", FieldType.OPAQUE, payload)
    if b"\0" not in payload:
        with suppress(UnicodeDecodeError):
            whole = Field("DATA", FieldType.STRING, payload.decode())
    losses[f"the payload became one {whole.type} field named DATA, {_ONLY_RENDEZVOUS}"] += 1
    return encode([whole], "rendezvous")
