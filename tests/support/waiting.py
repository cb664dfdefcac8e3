import asyncio
import inspect
import time

PATIENCE_SECONDS = 30


def wait_for(condition, seconds=PATIENCE_SECONDS):
    """Returns the first true value that `condition` gives. It asks ever less often, as each answer costs CPU time."""
    began = time.monotonic()
    deadline = began + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {_source(condition)}"
        time.sleep(min(0.02 + (time.monotonic() - began) / 4, 0.3))
    return value


async def eventually(condition, seconds=PATIENCE_SECONDS):
    """`wait_for` on an event loop; `condition` may return an awaitable."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"still false after {seconds} s: {_source(condition)}"
        await asyncio.sleep(0.02)


def _source(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
