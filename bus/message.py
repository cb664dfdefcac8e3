"""A message as it travels: an envelope around bytes."""

import msgspec

Headers = tuple[tuple[str, str], ...]


class Origin(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where a broker keeps a message: a partition's number and an offset, or a stream's name and a sequence."""

    source: int | str
    position: int

    def named(self) -> dict[str, int | str]:
        names = ("stream", "sequence") if isinstance(self.source, str) else ("partition", "offset")
        return dict(zip(names, (self.source, self.position), strict=True))

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.named().items())


class Message(msgspec.Struct, array_like=True, gc=False):
    """The order of the attributes is part of the log's stored format: add new ones at the end.

    Copy a message with `msgspec.structs.replace`, so that no attribute is lost on the way.
    """

    subject: str
    payload: bytes = b""
    time_us: int = 0  # of arrival, in microseconds since the epoch; 0 until it is stamped
    reply: str | None = None
    headers: Headers = ()
    key: bytes | None = None
    origin: Origin | None = None
    produced_us: int = 0  # the time that its producer or its broker gave it; 0 if there is none
    is_null: bool = False  # it has no payload, not even an empty one; `payload` is then b""
    birth: str = (
        ""  # what a Sparkplug birth said of its metrics when it arrived; see bus.codecs.sparkplug.births
    )


class MaskedMessage(Message):
    """A message with some fields hidden. Its payload is not what was sent."""
