"""`busboard doctor`. Each check runs if what it needs is there, so it is of most use when something is down."""

from collections.abc import Iterator

from bus.errors import BusboardError
from portal.core import installation
from portal.operations.doctor.findings import Finding, failure


def examine() -> Iterator[Finding]:
    try:
        installation.open_installation()
    except (BusboardError, OSError) as error:
        problem, _, advice = str(error).partition("; ")
        advice = advice or "see that the data folder can be read and written, and that its disk has room"
        yield failure("installation", f"{problem}.", f"{advice[0].upper()}{advice[1:]}.")
        return
    from portal.operations.doctor.examination import run_checks

    yield from run_checks()
