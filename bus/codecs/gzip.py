"""gzip: a layer around a payload of any format."""

import zlib

from bus.codecs.base import CodecError, TooLargeError
from bus.limits import KIB
from bus.text.sizes import size_text

NAME = "gzip"
PREFIX = "gzip+"

_MAGIC = b"\x1f\x8b\x08"
_WITH_HEADER = 16 + zlib.MAX_WBITS
_BEST_RATIO = 1032
# zlib copies whatever follows a member, so it is given only this much at a time.
_STEP_BYTES = 64 * KIB
_MAX_MEMBERS = 4096


def sniff(payload: bytes) -> bool:
    return payload.startswith(_MAGIC)


def deflate(content: bytes) -> bytes:
    return zlib.compress(content, wbits=_WITH_HEADER)


def inflate(payload: bytes, max_bytes: int) -> bytes:
    """Never holds more than `max_bytes`, whatever size the payload announces."""
    # The last four bytes give the size, so that most bombs cost nothing to refuse.
    if max_bytes < int.from_bytes(payload[-4:], "little") <= _BEST_RATIO * len(payload) and sniff(payload):
        raise _too_large(max_bytes)
    pieces, room, position = [], max_bytes, 0
    for _ in range(_MAX_MEMBERS):
        inflater = zlib.decompressobj(_WITH_HEADER)
        while not inflater.eof:
            step = payload[position : position + _STEP_BYTES]
            if not step:
                raise CodecError(f"offset {position}: the gzip data is cut short")
            try:
                pieces.append(inflater.decompress(step, room + 1))
            except zlib.error as error:
                raise CodecError(f"the gzip data is damaged ({str(error).partition(': ')[2]})") from None
            room -= len(pieces[-1])
            if room < 0:
                raise _too_large(max_bytes)
            position += len(step) - len(inflater.unused_data)
        if not payload.startswith(_MAGIC, position):
            # Senders with buffers of a fixed size pad with zeros.
            if payload.count(0, position) != len(payload) - position:
                raise CodecError(f"offset {position}: other bytes follow the gzip data")
            return b"".join(pieces)
    raise CodecError(f"offset {position}: the gzip data has more than {_MAX_MEMBERS:,} members")


def start_of(payload: bytes, size: int) -> bytes:
    """The first inflated bytes, unchecked."""
    try:
        return zlib.decompressobj(_WITH_HEADER).decompress(payload[:_STEP_BYTES], size)
    except zlib.error:
        return b""


def _too_large(max_bytes: int) -> TooLargeError:
    return TooLargeError(f"it inflates to more than {size_text(max_bytes)}")
