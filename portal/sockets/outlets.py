"""Sending a topic's frames from wherever they are made. Waking a task for each viewer costs more than sending."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import NamedTuple

from portal.sockets.shared_frames import Serialized

# In a socket's ASGI scope, if its server can do that: a function that sends a text at once.
SEND_TEXT = "busboard.send_text"


class Outlet(NamedTuple):
    # Gives whether there is room for another frame.
    send: Callable[[Serialized], bool]
    room: Callable[[], Awaitable[None]]


# Of the subscription whose task this is.
current_outlet = ContextVar[Outlet | None]("outlet", default=None)
