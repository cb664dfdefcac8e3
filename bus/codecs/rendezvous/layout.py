"""Where fields start and end.

message: length (4 bytes, itself included), magic, fields
field:   name length (1), name block, type code (1), size (1, 3 or 5), value
"""

from collections.abc import Iterator
from functools import lru_cache

from bus.codecs.base import CodecError
from bus.fields import NAMELESS

FORMAT = "rendezvous"
MAGIC = b"\x99\x55\xee\xaa"

# The forms of a size. The two longer ones start with this byte, and count their own digits.
SHORT, MEDIUM, LONG = 0, 0x79, 0x7A

MSG_CODE, SUBJECT_CODE, STRING_CODE, XML_CODE, STRINGARRAY_CODE, MSGARRAY_CODE = 1, 2, 8, 47, 48, 49

# A field's name block, type code and size form, and where its value starts and ends.
Span = tuple[bytes, int, int, int, int]


def spans(payload: bytes, position: int, end: int) -> Iterator[Span]:
    """The fields between two offsets."""
    try:
        while position < end:
            code_at = position + 1 + payload[position]
            size = payload[code_at + 1]
            if size != MEDIUM and size != LONG:
                form, start, stop = SHORT, code_at + 2, code_at + 2 + size
            else:
                form, start, stop = read_size(payload, code_at + 1)
            if stop > end:
                raise IndexError
            yield payload[position + 1 : code_at], payload[code_at], form, start, stop
            position = stop
    except IndexError:
        raise _does_not_fit(position) from None


def named_spans(payload: bytes, names: frozenset[str]) -> Iterator[Span]:
    """The message's own fields with these names, and maybe others.

    A byte search finds where the names may be. Stepping from size to size then tells which of those
    places start a field, and stops at the last of them.
    """
    end = len(payload)
    if NAMELESS in names:
        yield from spans(payload, 8, end)
        return
    places = []
    for spelling in _spellings(names):
        found = payload.find(spelling, 9)
        while found > 0:
            places.append(found - 1)
            found = payload.find(spelling, found + 1)
    position = 8
    try:
        for place in sorted(places):
            while position < place:
                size_at = position + payload[position] + 2
                size = payload[size_at]
                position = size_at + size + 1 if size < MEDIUM else read_size(payload, size_at)[2]
            if position == place:
                span = next(spans(payload, position, end))
                position = span[4]
                yield span
    except IndexError:
        raise _does_not_fit(position) from None


def _does_not_fit(position: int) -> CodecError:
    return CodecError(f"offset {position}: the field does not fit in its message")


@lru_cache(maxsize=256)
def _spellings(names: frozenset[str]) -> set[bytes]:
    return {name.encode(encoding, "replace") + b"\0" for name in names for encoding in ("utf-8", "latin-1")}


def read_size(data: bytes, at: int) -> tuple[int, int, int]:
    """The form of the size at this offset, and the start and end that it gives; IndexError if cut short."""
    first = data[at]
    if first not in (MEDIUM, LONG):
        return SHORT, at + 1, at + 1 + first
    start = at + (3 if first == MEDIUM else 5)
    end = at + 1 + int.from_bytes(data[at + 1 : start])
    if end < start or start > len(data):
        raise IndexError
    return first, start, end


def usual_form(code: int, size: int) -> int:
    if size >= 30_000 or code in (MSG_CODE, MSGARRAY_CODE):
        return LONG
    return MEDIUM if size >= 120 or code == SUBJECT_CODE else SHORT


def write_size(size: int, form: int) -> bytes:
    """Uses a longer form where this one cannot hold the size."""
    if form == SHORT and size < 256 and size not in (MEDIUM, LONG):
        return bytes([size])
    if form != LONG and size + 2 < 2**16:
        return bytes([MEDIUM]) + (size + 2).to_bytes(2)
    return bytes([LONG]) + (size + 4).to_bytes(4)


def read_text(data: bytes) -> str:
    """Text carries no mark of its encoding, and Latin-1 is the usual one after UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


@lru_cache(maxsize=4096)
def read_name(block: bytes) -> tuple[str | None, int, bool]:
    """The name, the id, and whether `write_name` gives this block again."""
    if not block:
        return None, 0, True
    spelling, terminator, id_bytes = block.partition(b"\0")
    if not terminator or len(id_bytes) not in (0, 2):
        raise ValueError("the name is not closed by NUL and an optional two-byte id")
    name, field_id = read_text(spelling), int.from_bytes(id_bytes)
    return name, field_id, name.encode() == spelling and bool(field_id) == bool(id_bytes)


def write_name(name: str | None, field_id: int) -> bytes:
    if not 0 <= field_id < 2**16:
        raise ValueError(f"its id {field_id} is not between 1 and 65535")
    if name is None:
        if field_id:
            raise ValueError("a field without a name cannot have an id")
        return b""
    block = terminated(name) + (field_id.to_bytes(2) if field_id else b"")
    if len(block) > 255:
        raise ValueError("a name has room for 254 bytes, or 252 with an id")
    return block


def terminated(text: str) -> bytes:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL")
    return text.encode() + b"\0"
