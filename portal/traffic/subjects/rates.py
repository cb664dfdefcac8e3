"""Counts for each of the last seconds. One array a second serves all nodes, so counting is one addition."""

from array import array

HISTORY_SECONDS = 30


class History:
    def __init__(self) -> None:
        self._seconds: dict[int, array[int]] = {}
        self._slots = 0
        self._free: list[int] = []

    def new_slot(self) -> int:
        if not self._free:
            added = max(self._slots // 4, 64)
            for counts in self._seconds.values():
                counts.frombytes(bytes(4 * added))
            self._free, self._slots = list(range(self._slots, self._slots + added)), self._slots + added
        return self._free.pop()

    def release(self, slot: int) -> None:
        for counts in self._seconds.values():
            counts[slot] = 0
        self._free.append(slot)

    def copy(self, source: int, target: int) -> None:
        for counts in self._seconds.values():
            counts[target] = counts[source]

    def counts_at(self, second: int) -> "array[int]":
        """By slot, to be added to."""
        if second not in self._seconds:
            self._seconds = {
                at: counts for at, counts in self._seconds.items() if at >= second - HISTORY_SECONDS
            }
            self._seconds[second] = array("I", bytes(4 * self._slots))
        return self._seconds[second]

    def of(self, slot: int, now_second: int) -> list[int]:
        """The whole seconds before `now_second`, oldest first."""
        seconds = self._seconds
        return [
            seconds[at][slot] if at in seconds else 0
            for at in range(now_second - HISTORY_SECONDS, now_second)
        ]
