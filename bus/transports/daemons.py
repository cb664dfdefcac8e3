"""What the daemons of a bus report: their hosts, their clients and their losses. No I/O."""

import msgspec

from bus.message import Message


class Host(msgspec.Struct):
    address: str
    seen_us: int = 0
    stopped: bool = False
    version: str = ""
    uptime_seconds: int | None = None
    clients: int | None = None
    totals: dict[str, int] = {}
    # For each second between the last two reports.
    rates: dict[str, float] = {}


class Client(msgspec.Struct):
    user: str = ""
    # Used as an ordered set.
    patterns: dict[str, None] = {}


class LossReport(msgspec.Struct):
    time_us: int
    text: str


class DaemonReports(msgspec.Struct):
    """A stored record. A kind that has daemons declares a subclass, which reads its advisories."""

    version: int = 1
    hosts: dict[str, Host] = {}
    # By their sessions.
    clients: dict[str, Client] = {}
    losses: list[LossReport] = []
    # Sessions and their listens that are held, and hosts, sessions and listens left out at the limits.
    held: int = 0
    left_out: int = 0

    def add(self, message: Message) -> None:
        """Takes in one of `Delivery.advisories`."""
        raise NotImplementedError

    def host_of(self, session: str) -> str:
        """Empty if it is not known."""
        raise NotImplementedError
