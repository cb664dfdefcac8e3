"""The marks around a time in which a bus was not heard."""

from bus.log.messages import Mark
from bus.times import SECOND_US


class OutageMark(Mark):
    """One that ends an outage says when it began. Other readers of the log see a plain mark."""

    since_us: int = 0
    part: str = ""


def outage_start(reason: str, heard_us: int, part: str) -> OutageMark:
    return OutageMark("outage", f"Disconnected: {reason}.", heard_us, part=part)


def outage_end(cause: str, heard_us: int, time_us: int, part: str) -> OutageMark:
    # It names no pattern, since every role sees the marks.
    where = f" in partition {part}" if part else ""
    text = f"Outage of {_duration((time_us - heard_us) / SECOND_US)}{where}: {cause}."
    return OutageMark(
        "outage", f"{text} Messages sent meanwhile may be missing.", time_us, since_us=heard_us, part=part
    )


def _duration(seconds: float) -> str:
    for unit_seconds, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{max(seconds, 0.1):.1f} s"
