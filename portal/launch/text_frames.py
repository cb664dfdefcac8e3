"""A WebSocket's text frames, as in RFC 6455, section 5.2. autobahn takes several times as long over each.

It keeps the handshake, the closing, and every frame that is not a short and whole one of ASCII.
"""

import struct
from typing import Any

_FINAL_TEXT, _MASKED, _MOST_SHORT = 0x81, 0x80, 125
_short_head, _head, _long_head = (struct.Struct(each).pack for each in (">BB", ">BBH", ">BBQ"))


def text_frame(text: str) -> bytes:
    """A server's, which is not masked."""
    size = len(data := text.encode())
    if size <= _MOST_SHORT:
        return _short_head(_FINAL_TEXT, size) + data
    return (_head(_FINAL_TEXT, 126, size) if size < 2**16 else _long_head(_FINAL_TEXT, 127, size)) + data


def send_text(protocol: Any, text: str) -> None:
    if protocol.state == protocol.STATE_OPEN:
        protocol.transport.write(text_frame(text))


def short_text_in(data: bytes) -> bytes | None:
    """None unless it is exactly one such frame of a client's."""
    size = len(data) - 6
    if not (0 < size <= _MOST_SHORT and data[0] == _FINAL_TEXT and data[1] == _MASKED | size):
        return None
    mask = (data[2:6] * (size // 4 + 1))[:size]
    text = (int.from_bytes(data[6:]) ^ int.from_bytes(mask)).to_bytes(size)
    return text if text.isascii() else None


def read_directly(protocol: Any) -> None:
    """Acknowledgements are nearly all that a page sends."""
    read_in_full = protocol.dataReceived

    def read(data: bytes) -> None:
        is_between_frames = protocol.state == protocol.STATE_OPEN and not (
            protocol.data or protocol.current_frame or protocol.inside_message
        )
        if is_between_frames and (text := short_text_in(data)):
            protocol.onMessage(text, False)
        else:
            read_in_full(data)

    protocol.dataReceived = read
