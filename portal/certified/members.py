"""The adapters and programs that are certified, as their settings say."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from bus.certified.settings import Certification, default_name
from portal.core.registry import Registry


class Member(NamedTuple):
    kind: str
    name: str
    bus: str
    settings: Certification
    # What it listens to. It blocks.
    patterns: Callable[[], Sequence[str]]


MEMBERS = Registry[Callable[[], Iterable[Member]]]()


def members() -> Iterator[Member]:
    return (member for source in MEMBERS for member in source())


def refusal_to_share(kind: str, name: str, settings: Certification) -> str | None:
    """A name or a ledger that one has by default is no other's to take."""
    for other in (each for each in members() if (each.kind, each.name) != (kind, name)):
        owners = default_name(kind, name), default_name(other.kind, other.name)
        if settings.name == other.settings.name and settings.name in owners:
            return f"{other.kind} {other.name} has the name {settings.name!r} too; give each its own"
        if settings.file == other.settings.file and settings.file.partition(".")[0] in owners:
            return f"{other.kind} {other.name} has the ledger {settings.file!r} too; give each its own"
    return None
