"""Files of messages. See docs/formats.md."""

from collections.abc import Iterator
from pathlib import Path

from bus.files.base import MessageFileError
from bus.files.lines import read_lines
from bus.message import Message

__all__ = ["MessageFileError", "read_messages"]


def read_messages(path: Path) -> Iterator[Message]:
    """Streams a file's messages. Raises MessageFileError on reaching a mistake."""
    try:
        with path.open("rb") as file:
            yield from read_lines(file, str(path))
    except OSError as error:
        raise MessageFileError(f"{path} cannot be read: {error.strerror or error}; check the path") from None
