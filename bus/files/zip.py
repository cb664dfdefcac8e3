"""Zip archives in constant memory. The standard library keeps a record of every entry, and a bundle has millions."""

import io
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from bus.files.base import MessageFileError
from bus.limits import KIB, MIB

_LOCAL = struct.Struct("<4s5H3I2H")
_CENTRAL = struct.Struct("<4s6H3I5H2I")
_END = struct.Struct("<4s4H2IH")
_END64 = struct.Struct("<4sQ2H2I4Q")
_LOCATOR = struct.Struct("<4sIQI")
_LOCAL_MARK, _CENTRAL_MARK, _END_MARK = b"PK\3\4", b"PK\1\2", b"PK\5\6"
_END64_MARK, _LOCATOR_MARK = b"PK\6\6", b"PK\6\7"

_STORED, _DEFLATED = 0, 8
_ZIP64_EXTRA = 1
_FULL_16, _FULL_32 = 0xFFFF, 0xFFFFFFFF
_FIRST_DAY = 0x21  # 1980-01-01, so that the same messages give the same file
_WORTH_DEFLATING_BYTES = 200

Extras = dict[int, bytes]


class Entry(NamedTuple):
    name: str
    size: int
    packed_size: int
    offset: int
    method: int
    is_encrypted: bool
    checksum: int
    extras: Extras
    listed_at: int
    next_listed_at: int


def _damaged(what: str) -> MessageFileError:
    return MessageFileError(f"{what}; copy or save the file again")


class Archive:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)
        tail_at = max(0, self.size - _END.size - _FULL_16)
        tail = self._read(tail_at, self.size - tail_at)
        found = tail.rfind(_END_MARK, 0, max(0, len(tail) - _END.size + 4))
        if found < 0:
            raise _damaged("it is not a zip archive, or its end is missing")
        self._count, length, self._start = _END.unpack_from(tail, found)[4:7]
        locator_at = tail_at + found - _LOCATOR.size
        if locator_at >= 0 and (locator := self._read(locator_at, _LOCATOR.size)).startswith(_LOCATOR_MARK):
            end = _END64.unpack(self._read(_LOCATOR.unpack(locator)[2], _END64.size))
            self._count, length, self._start = end[7:]
        self._end = self._start + length

    def entries(self) -> Iterator[Entry]:
        position, count = self._start, 0
        while position < self._end:
            entry = self.entry_at(position)
            position, count = entry.next_listed_at, count + 1
            yield entry
        # Old Java lets the count wrap around.
        if self._count not in (count, count & _FULL_16, min(count, _FULL_16)):
            raise _damaged(f"the archive lists {count:,} entries, but announces {self._count:,}")

    def entry_at(self, position: int) -> Entry:
        parts = _CENTRAL.unpack(self._read(position, _CENTRAL.size))
        if parts[0] != _CENTRAL_MARK:
            raise _damaged(f"the list of entries is damaged at offset {position}")
        flags, method, _, _, checksum, packed_size, size, name_size, extra_size, comment_size = parts[3:13]
        rest = self._read(position + _CENTRAL.size, name_size + extra_size)
        extras = _split_extras(rest[name_size:])
        numbers, wide = [size, packed_size, parts[16]], extras.get(_ZIP64_EXTRA, b"")
        for index, number in enumerate(numbers):
            if number == _FULL_32 and wide:
                numbers[index], wide = int.from_bytes(wide[:8], "little"), wide[8:]
        size, packed_size, offset = numbers
        name = rest[:name_size].decode(errors="replace")
        following = position + _CENTRAL.size + len(rest) + comment_size
        return Entry(
            name, size, packed_size, offset, method, bool(flags & 1), checksum, extras, position, following
        )

    def content(self, entry: Entry) -> bytes:
        """Never inflates more than the entry announces."""
        if entry.is_encrypted or entry.method not in (_STORED, _DEFLATED):
            raise MessageFileError(
                "it is encrypted, or not packed with deflate; pack it again as a plain zip"
            )
        header = _LOCAL.unpack(self._read(entry.offset, _LOCAL.size))
        if header[0] != _LOCAL_MARK or entry.packed_size > 2 * entry.size + KIB:
            raise _damaged("it is not what the list of entries says")
        data = self._read(entry.offset + _LOCAL.size + header[9] + header[10], entry.packed_size)
        if entry.method == _DEFLATED:
            try:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, entry.size + 1)
            except zlib.error as error:
                raise _damaged(f"it cannot be inflated ({error})") from None
        if len(data) != entry.size or zlib.crc32(data) != entry.checksum:
            raise _damaged("it does not have the size and the checksum that it announces")
        return data

    def _read(self, position: int, size: int) -> bytes:
        if position + size > self.size:
            raise _damaged(f"the archive refers to offset {position + size}, but has {self.size} bytes")
        self._file.seek(position)
        return self._file.read(size)


def _split_extras(data: bytes) -> Extras:
    extras, position = {}, 0
    while position + 4 <= len(data):
        kind, size = struct.unpack_from("<2H", data, position)
        extras[kind] = data[position + 4 : position + 4 + size]
        position += 4 + size
    return extras


def write_archive(entries: Iterable[tuple[str, bytes, Extras]], comment: bytes) -> Iterator[bytes]:
    offset = count = 0
    with tempfile.SpooledTemporaryFile(MIB) as listing:
        for name, data, extras in entries:
            is_small = len(data) < _WORTH_DEFLATING_BYTES
            method, packed = (
                (_STORED, data) if is_small else (_DEFLATED, zlib.compress(data, wbits=-zlib.MAX_WBITS))
            )
            spelling, version = name.encode("ascii"), 20
            if offset >= _FULL_32:
                extras, version = {_ZIP64_EXTRA: offset.to_bytes(8, "little"), **extras}, 45
            extra = b"".join([struct.pack("<2H", kind, len(value)) + value for kind, value in extras.items()])
            shared = (
                version,
                0,
                method,
                0,
                _FIRST_DAY,
                zlib.crc32(data),
                len(packed),
                len(data),
                len(spelling),
            )
            listed = _CENTRAL.pack(
                _CENTRAL_MARK, version, *shared, len(extra), 0, 0, 0, 0, min(offset, _FULL_32)
            )
            listing.write(listed + spelling + extra)
            part = _LOCAL.pack(_LOCAL_MARK, *shared, 0) + spelling + packed
            offset, count = offset + len(part), count + 1
            yield part
        length = listing.tell()
        listing.seek(0)
        while block := listing.read(MIB):
            yield block
    if count >= _FULL_16 or max(offset, length) >= _FULL_32:
        yield _END64.pack(_END64_MARK, _END64.size - 12, 45, 45, 0, 0, count, count, length, offset)
        yield _LOCATOR.pack(_LOCATOR_MARK, 0, offset + length, 1)
    count, length, offset = min(count, _FULL_16), min(length, _FULL_32), min(offset, _FULL_32)
    yield _END.pack(_END_MARK, 0, 0, count, count, length, offset, len(comment)) + comment
