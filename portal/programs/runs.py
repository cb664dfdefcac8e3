"""What editing or deleting a program does to its latest run."""

from collections.abc import Iterator

from portal.configuration.plans import Effect, Loss
from portal.programs.models import Program, Run


def stays_finished(stored: Program, row: Program) -> bool:
    """An edit does not start it again, unless that also enables it."""
    is_switched_on = row.enabled and not stored.enabled
    return (
        not is_switched_on and Run.objects.filter(program=stored, key=stored.run_key, has_ended=True).exists()
    )


def run_consequences(stored: Program, row: Program | None) -> Iterator[Loss | Effect]:
    if row and row.behaviour == stored.behaviour:
        return
    if not (run := Run.objects.filter(program=stored, key=stored.run_key).first()):
        return
    target, tally = f"program {stored}", run.tally()
    counts = f"{tally.sent:,} sent and {tally.received:,} received"
    if row is None:
        yield Loss(target, f"its log and its counters: {counts}", tally.sent + tally.received)
    elif stays_finished(stored, row):
        yield Effect(target, "it has finished, and waits for its next start")
    elif stored.enabled and not run.has_ended and 0 < tally.position < tally.total:
        place = f"its place after {tally.position:,} of {tally.total:,} messages"
        yield Loss(target, f"{place}; its next run begins with the first", tally.position)
    elif tally.sent or tally.received:
        yield Effect(target, f"its next run counts from zero; this one has {counts}")
