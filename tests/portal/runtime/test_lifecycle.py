import asyncio

from django.db import OperationalError

from bus.errors import BusboardError
from bus.log import Fence, FencedError
from portal.runtime import component
from portal.runtime.component import ComponentKind, Context, DesiredComponent, Progress, Report
from portal.runtime.workers.lifecycle import RunningComponent
from tests.support.waiting import eventually


def start(monkeypatch, run, report=None):
    monkeypatch.setitem(component.component_kinds(), "test", ComponentKind("test", list, run))
    context = Context("one", None, Fence("lease", 1), Progress(report or Report(), lambda: None), 0)
    return RunningComponent(DesiredComponent("test", "one", "r1"), context), context.progress.report


async def test_component_that_fails_is_restarted_and_its_error_ends(monkeypatch):
    failures = [BusboardError("no such file"), ZeroDivisionError("a bug")]

    async def run(context):
        if failures:
            raise failures.pop()
        context.progress.set_state("running")
        await asyncio.Event().wait()

    running, report = start(monkeypatch, run)
    await eventually(lambda: report.state == "running")
    assert report.last_error is None
    await running.change(DesiredComponent("test", "one", "r2"))
    assert (report.state, report.revision, report.last_error) == ("starting", "r2", None)
    await running.stop()
    assert running.has_ended


async def test_lost_database_is_named_and_is_no_bug(monkeypatch, caplog):
    async def run(context):
        raise OperationalError("connection refused")

    running, report = start(monkeypatch, run)
    await eventually(lambda: report.state == "retrying")
    await running.stop()
    assert report.last_error == "the database failed: connection refused"
    assert not any(each.exc_info for each in caplog.records)


async def test_component_that_was_fenced_off_is_not_restarted(monkeypatch):
    async def run(context):
        raise FencedError

    running, _ = start(monkeypatch, run)
    assert await eventually(lambda: running.has_ended)


async def test_loss_in_a_first_version_record_stays_on_show(monkeypatch):
    async def run(context):
        context.progress.set_state("running")
        await asyncio.Event().wait()

    stored = Report(version=1, revision="r1", dropped=3, last_error="dropped 3: too large")
    running, report = start(monkeypatch, run, stored)
    await eventually(lambda: report.state == "running")
    assert report.last_error == "dropped 3: too large"
    await running.stop()


async def test_hindrance_ends_with_the_attempt_that_had_it(monkeypatch):
    failures = [BusboardError("it broke")]

    async def run(context):
        context.progress.set_hindrance(part := object(), "the stream is full")
        if failures:
            raise failures.pop()
        context.progress.set_hindrance(part, None)
        await asyncio.Event().wait()

    running, report = start(monkeypatch, run)
    await eventually(lambda: report.state == "running")
    assert report.last_error is None
    await running.stop()
