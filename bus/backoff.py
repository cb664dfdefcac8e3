import random


class Backoff:
    """Delays that double up to a ceiling, jittered so that many clients do not retry in step."""

    def __init__(self, first_seconds: float = 0.1, longest_seconds: float = 3.0) -> None:
        self._first_seconds = first_seconds
        self._longest_seconds = longest_seconds
        self._seconds = first_seconds

    def next_seconds(self) -> float:
        seconds, self._seconds = self._seconds, min(self._seconds * 2, self._longest_seconds)
        return seconds * random.uniform(0.8, 1.0)

    def reset(self) -> None:
        self._seconds = self._first_seconds
