import asyncio

import pytest

from bus.log import FencedError
from bus.uninterrupted import uninterrupted


async def test_failure_reaches_one_who_waits():
    async def store():
        raise FencedError("passed on")

    with pytest.raises(FencedError):
        await uninterrupted(store())


@pytest.mark.parametrize(
    ("error", "logged"),
    [
        (None, []),
        (FencedError("passed on"), []),
        (OSError("the disk is full"), ["The last step before a stop failed: the disk is full"]),
    ],
)
async def test_a_stop_waits_for_the_step_and_only_a_real_failure_is_logged(caplog, error, logged):
    began, released = asyncio.Event(), asyncio.Event()

    async def store():
        began.set()
        await released.wait()
        if error:
            raise error

    waiting = asyncio.create_task(uninterrupted(store()))
    await began.wait()
    for _ in range(5):
        assert waiting.cancel()
        await asyncio.sleep(0)
    released.set()
    await asyncio.wait([waiting])
    assert (waiting.cancelled(), caplog.messages) == (True, logged)


async def test_a_step_that_outlasts_the_grace_is_cancelled(caplog, monkeypatch):
    monkeypatch.setattr("bus.uninterrupted.GRACE_SECONDS", 0.01)
    began = asyncio.Event()

    async def publish():
        began.set()
        await asyncio.Future()

    waiting = asyncio.create_task(uninterrupted(publish()))
    await began.wait()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert (waiting.cancelled(), "cut a step short" in caplog.text) == (True, True)
