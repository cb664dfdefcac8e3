"""A backup's file: a signature and a version, then records of MessagePack. Importing this loads no Django.

Before each record stand its length, a CRC of that, and a CRC of all records so far.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, Annotated, Any, Literal

import msgspec

from bus.errors import BusboardError
from bus.limits import MIB

SIGNATURE = b"Busboard backup\n"
VERSION = 1
# About the size of a record, unless a single message or row is larger.
PART_BYTES = 2 * MIB

_FRAME = struct.Struct(">III")
_NAME = r"(?!\.\.?(/|\Z))[^/\\\x00]+"
# Relative, and with no way out of the folder that it is joined to.
InnerPath = Annotated[str, msgspec.Meta(pattern=rf"\A{_NAME}(/{_NAME})*\Z", max_length=1000)]
StreamEntry = tuple[bytes, dict[bytes, bytes]]


class Header(msgspec.Struct, tag="header"):
    time_us: int
    migrations: list[tuple[str, str]]
    # Tells whether a key is the installation's, and not what that is.
    key_check: str
    has_secrets: bool
    # Only if it was asked for.
    secret_key: str = ""


class LogPart(msgspec.Struct, tag="log"):
    log: str
    index: list[StreamEntry]
    entries: list[StreamEntry]
    # The log was trimmed past the earlier parts while they were copied, so they are void.
    starts_over: bool = False


class KeyPart(msgspec.Struct, tag="key"):
    key: str
    kind: Literal["string", "list", "set", "hash", "zset"]
    # A hash's and a sorted set's alternate between names and their values or scores.
    items: list[bytes]


class TablePart(msgspec.Struct, tag="table"):
    table: str
    columns: list[str]
    rows: list[list[Any]]
    # The greatest id that was ever given. Redis's keys hold ids, so none may be given again.
    last_id: int = 0


class FilePart(msgspec.Struct, tag="file"):
    name: InnerPath
    data: bytes


class LedgerPart(msgspec.Struct, tag="ledger"):
    component: str
    # Within the folder of ledgers.
    name: InnerPath
    # Where it was, if that is outside the folder.
    outside: str
    data: bytes


class End(msgspec.Struct, tag="end"):
    # What the backup lacks.
    notes: list[str] = []


Record = Header | LogPart | KeyPart | TablePart | FilePart | LedgerPart | End

_decode = msgspec.msgpack.Decoder(Record).decode


class ArchiveWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksum = file, 0
        self.size_bytes = file.write(SIGNATURE + bytes([VERSION]))

    def add(self, record: Record) -> None:
        data = msgspec.msgpack.encode(record)
        self._checksum = zlib.crc32(data, self._checksum)
        frame = _FRAME.pack(len(data), zlib.crc32(len(data).to_bytes(4)), self._checksum)
        self.size_bytes += self._file.write(frame) + self._file.write(data)


class Archive:
    """Read through once when it is opened, so that a bad one is refused before anything is changed."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self.name = file, name
        records = self.records()
        header = last = next(records)
        if not isinstance(header, Header):
            raise self.damaged("it does not begin with a header")
        for record in records:
            last = record
        assert isinstance(last, End)
        self.header, self.notes = header, last.notes

    def damaged(self, how: str) -> BusboardError:
        return BusboardError(f"{self.name} is damaged: {how}; use another copy of it, or an earlier backup")

    def records(self) -> Iterator[Record]:
        self._file.seek(0)
        if self._file.read(len(SIGNATURE)) != SIGNATURE:
            raise BusboardError(
                f"{self.name} is not a Busboard backup; give a file that `busboard backup` wrote, "
                "after decompressing or decrypting it"
            )
        if (version := self._read(1)[0]) > VERSION:
            raise BusboardError(f"{self.name} has version {version}, from a later Busboard; upgrade this one")
        record, checksum = None, 0
        while not isinstance(record, End):
            place = f"the record at byte {self._file.tell():,}"
            length, length_checksum, expected = _FRAME.unpack(self._read(_FRAME.size))
            if zlib.crc32(length.to_bytes(4)) != length_checksum:
                raise self.damaged(f"{place} has a wrong length")
            data = self._read(length)
            if (checksum := zlib.crc32(data, checksum)) != expected:
                raise self.damaged(f"{place} has a wrong checksum")
            try:
                record = _decode(data)
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                raise self.damaged(f"{place} is not valid ({str(error)[-200:]})") from None
            yield record
        if self._file.read(1):
            raise self.damaged("something follows its end")

    def _read(self, count: int) -> bytes:
        if len(data := self._file.read(count)) < count:
            raise self.damaged(f"it is cut short at byte {self._file.tell():,}")
        return data
