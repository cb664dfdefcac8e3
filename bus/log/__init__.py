"""The log: a Redis Stream of numbered batches with a byte budget. See docs/architecture.md."""

from bus.log.entries import Batch, Entry, Extent, Fence, FencedError, Position, PositionError, refusing_fenced
from bus.log.store import Log, LogWriter
from bus.log.tail import Gap, Tail

__all__ = [
    "Batch",
    "Entry",
    "Extent",
    "Fence",
    "FencedError",
    "Gap",
    "Log",
    "LogWriter",
    "Position",
    "PositionError",
    "Tail",
    "refusing_fenced",
]
