"""A counter only rises, until its device restarts it from zero."""

Number = int | float


def step(earlier: Number, later: Number) -> Number:
    """What was used between two readings. After a restart, that is all that the counter shows."""
    return later - earlier if later >= earlier else max(later, 0)
