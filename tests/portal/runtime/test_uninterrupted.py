import asyncio
import gc

import pytest

from bus.log import FencedError
from portal.runtime.uninterrupted import uninterrupted


async def test_failure_reaches_one_who_waits():
    async def store():
        raise FencedError("passed on")

    with pytest.raises(FencedError):
        await uninterrupted(store())


@pytest.mark.parametrize(
    ("error", "logged"),
    [
        (FencedError("passed on"), []),
        (
            OSError("the disk is full"),
            ["A stopped component could not store how far it is: the disk is full"],
        ),
    ],
)
async def test_write_goes_on_after_a_stop_and_only_a_real_failure_is_logged(caplog, error, logged):
    began, released, writes = asyncio.Event(), asyncio.Event(), []

    async def store():
        writes.append(asyncio.current_task())
        began.set()
        await released.wait()
        raise type(error)(*error.args)

    waiting = asyncio.create_task(uninterrupted(store()))
    await began.wait()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert not writes[0].done()

    released.set()
    await asyncio.wait([writes.pop()])
    del waiting
    gc.collect()  # asyncio reports a failure that nobody has seen when its task is freed
    assert [
        record.getMessage() for record in caplog.records if record.name.startswith(("asyncio", "portal"))
    ] == logged
