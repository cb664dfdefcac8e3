"""Components: the one kind of long-running thing. An app declares its kinds in its `components` module."""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

import msgspec
from redis.asyncio import Redis

from bus.log import Fence
from bus.times import now_us
from portal.core.logs import current_component, event
from portal.core.registry import Registry

logger = logging.getLogger(__name__)

ReportedState = Literal["starting", "running", "degraded", "retrying", "failed"]
FIRST_PARTITION = "1"
REPORT_VERSION = 2


def revision_of(*settings: object) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]


class Pin(NamedTuple):
    """Where a component's ledger is."""

    # Empty until a worker has claimed it.
    storage: str
    # Where it was last used, for people.
    host: str


class DesiredComponent(NamedTuple):
    """A component as SQL describes it. A new `revision` restarts it."""

    kind: str
    name: str
    revision: str
    enabled: bool = True
    # What it follows without a restart, such as the subjects that adapters want of a bridge.
    requests: tuple[str, ...] = ()
    # Tells apart components of one name, such as partitions, and a table's replicas.
    part: str = ""
    # Those of one group run on different workers, and as far as possible in different zones.
    group: str = ""
    # The name of a worker that it would rather run on.
    prefers: str = ""
    pin: Pin | None = None
    # Settings that it takes on without a restart. It counts as starting until its report has them as `applied`.
    live_settings: Any = None
    # Further ones, which nobody waits for.
    hints: Any = None
    # The id of the component that it becomes when that one's lease is free. It runs on another worker.
    stands_by_for: str = ""
    # The id of one that is busy whenever it is. It starts on another worker, unless that has far more to do.
    busy_with: str = ""

    @property
    def id(self) -> str:
        """A first partition has the whole's, so that one lease guards what passes between the two."""
        whole = f"{self.kind}:{self.name}"
        return whole if self.part in ("", FIRST_PARTITION) else f"{whole}/{self.part}"


class Report(msgspec.Struct):
    """A component's status record, as it is stored with its lease."""

    version: int = REPORT_VERSION
    revision: str = ""
    state: ReportedState = "starting"
    rate: float = 0.0
    lag_ms: float = 0.0
    dropped: int = 0
    # What is wrong now; while nothing is, the last loss.
    last_error: str | None = None
    last_error_us: int = 0
    # The last error about dropped or rejected data, with its time. Recovering does not undo that.
    last_loss: tuple[str, int] | None = None
    # For a bridge: the requested patterns that it delivers now.
    granted: tuple[str, ...] = ()
    role: str = ""
    # What else its kind shows.
    details: dict[str, Any] = {}
    # The `revision_of` the live settings that are in force.
    applied: str = ""
    # The worker that it is being handed over to.
    successor: str = ""
    # When it last counted its work, even none. Its lease is kept by another thread, also while it hangs.
    stepped_us: int = 0


@dataclass
class Progress:
    """Where a component says how it is doing."""

    report: Report
    on_state_change: Callable[[], None]
    _processed: float = 0
    _fault: str | None = None
    _hindrances: dict[object, str] = field(default_factory=dict)
    _sampled: tuple[float, float] = field(default_factory=lambda: (time.monotonic(), 0))

    def set_state(self, state: ReportedState, error: str | None = None) -> None:
        if state != self.report.state:
            name = "component failed" if state in ("retrying", "failed") else f"component {state}"
            news = f"{state}: {error}" if error else state
            logger.info("%s is %s", current_component.get(), news, extra=event(name, state=state))
        self.report.state = state
        if error:
            self.report.last_error, self.report.last_error_us = error, now_us()
        elif state == "running":
            self.report.last_error, self.report.last_error_us = self.report.last_loss or (None, 0)
        self._fault = error or None
        self.on_state_change()

    def keep_state(self, state: ReportedState, error: str | None = None) -> None:
        """Like `set_state`, for a component that says it again and again."""
        if state != self.report.state or (error and error != self._fault):
            self.set_state(state, error)

    def set_hindrance(self, part: object, reason: str | None) -> None:
        """For a running component of several parts: it is degraded while any of them has a reason."""
        if reason:
            self._hindrances[part] = reason
        elif self._hindrances.pop(part, None) is None:
            return
        first = next(iter(self._hindrances.values()), None)
        self.keep_state("degraded" if first else "running", first)

    def forget_hindrances(self) -> None:
        """The parts that had them have ended."""
        self._hindrances.clear()

    def note_error(self, error: str) -> None:
        """For data that was dropped or rejected. It stays on show, but does not hide what is wrong now."""
        self.report.last_loss = (error, now_us())
        if self._fault is None:
            self.report.last_error, self.report.last_error_us = self.report.last_loss

    def count_processed(self, count: float, *, lag_us: int = 0) -> None:
        self._processed += count
        self.report.stepped_us = now_us()
        self.report.lag_ms = round(max(lag_us, 0) / 1000, 1)

    def count_dropped(self, count: int, reason: str) -> None:
        self.report.dropped += count
        self.note_error(f"dropped {count:,}: {reason}")

    def sample(self, now: float) -> Report:
        """The report, with the rate over about the last second."""
        then, processed_then = self._sampled
        if now - then >= 1:
            self._sampled = (now, self._processed)
            self.report.rate = round((self._sampled[1] - processed_then) / (now - then), 1)
            if not self.report.rate:
                self.report.lag_ms = 0
        return self.report


def _set_event() -> asyncio.Event:
    happened = asyncio.Event()
    happened.set()
    return happened


@dataclass
class Context:
    """What a running component is given."""

    name: str
    redis: Redis
    fence: Fence
    progress: Progress
    # When this component last ran, on any worker; 0 if it never has.
    last_ran_us: int
    requests: tuple[str, ...] = ()
    requests_changed: asyncio.Event = field(default_factory=asyncio.Event)
    part: str = ""
    worker: str = ""
    # Keeps a further lease that the component has claimed, and then releases it.
    holding: Callable[[Fence], AbstractContextManager[object]] = nullcontext
    live_settings: Any = None
    hints: Any = None
    # A component that sets this is not simply stopped for a move or a restart. Its successor is started first,
    # and `leaving` is set, upon which it hands over and returns. It may also ask for that.
    can_hand_over: bool = False
    wants_successor: bool = False
    # Has the supervisor look at it again, as after setting `wants_successor`.
    call_supervisor: Callable[[], None] = lambda: None
    # Set before it is stopped for good, as it is deleted or disabled.
    is_retired: bool = False
    leaving: asyncio.Event = field(default_factory=asyncio.Event)
    # A successor starts without. `fence`, `progress` and `last_ran_us` are replaced when it gets the lease.
    has_lease: asyncio.Event = field(default_factory=_set_event)
    # It starts like a successor, but with a lease of its own until it gets the one that it stands by for.
    is_standby: bool = False


@dataclass(frozen=True)
class ComponentKind:
    name: str
    # From SQL alone, since its result is kept for as long as the rows that it read stay the same.
    wanted: Callable[[], Iterable[DesiredComponent]]
    run: Callable[[Context], Awaitable[None]]
    # False if something is missed while it moves between workers.
    moves_freely: bool = True


COMPONENT_KINDS = Registry[ComponentKind]("components")


@cache
def component_kinds() -> dict[str, ComponentKind]:
    return {kind.name: kind for kind in COMPONENT_KINDS}


# What a worker does once, before it takes components.
WORKER_PREPARATIONS = Registry[Callable[[], None]]()
