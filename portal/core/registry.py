"""How an app offers something to one below it, which may not import it. docs/architecture.md lists the registries."""

from collections.abc import Iterator
from functools import cache
from typing import Generic, TypeVar

from django.utils.module_loading import autodiscover_modules

T = TypeVar("T")

_load_rooms = cache(autodiscover_modules)


class Registry(Generic[T]):
    """Apps register in their module of the name `room`, which is loaded when the entries are first read."""

    def __init__(self, room: str = "hooks") -> None:
        self._room = room
        self._entries: list[T] = []

    def register(self, entry: T) -> T:
        self._entries.append(entry)
        return entry

    def __iter__(self) -> Iterator[T]:
        _load_rooms(self._room)
        return iter(self._entries)
