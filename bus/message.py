"""A message as it travels: an envelope around bytes."""

import msgspec

Headers = tuple[tuple[str, str], ...]


class Message(msgspec.Struct, array_like=True, gc=False):
    """The order of the attributes is part of the log's stored format: add new ones at the end."""

    subject: str
    payload: bytes = b""
    time_us: int = 0  # microseconds since the epoch; 0 until it is stamped
    reply: str | None = None
    headers: Headers = ()


class MaskedMessage(Message):
    """A message with some fields hidden. Its payload is not what was sent."""
