"""The scanner process: one scan at a time, until its worker closes the pipe."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from select import select
from typing import Any

import msgspec

from portal.core.db.connections import shared_redis
from portal.core.http.problems import ANSWERABLE, describe
from portal.core.memory import Tidier, expect_garbage, release_arrow_memory
from portal.history.scanners.protocol import (
    NICENESS,
    SCAN_KINDS,
    Done,
    Failed,
    Reply,
    Working,
    job_key,
    reply,
)

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 0.2
_WATCH_SECONDS = 0.2
_LULL_SECONDS = 2


class _NotWantedError(BaseException):
    """Like a task's cancellation, it passes a scan's own handlers."""


async def carry_out(kind_name: str, scan_id: str) -> None:
    reported = time.monotonic()

    def report_progress(read: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + _PROGRESS_SECONDS:
            reported = time.monotonic()
            if not reply(scan_id, Working(read)):
                raise _NotWantedError

    news: Reply
    try:
        kind = {each.name: each for each in SCAN_KINDS}[kind_name]
        job: Any = await shared_redis().get(job_key(scan_id))
        if job is None:
            return
        result = await kind.run(msgspec.msgpack.decode(job, type=kind.job), report_progress)
        news = Done(msgspec.Raw(msgspec.msgpack.encode(result)))
    except _NotWantedError:
        return
    except ANSWERABLE as error:
        status, problem = describe(error)
        news = Failed(status, problem.detail, problem.part, problem.start, problem.end)
    except MemoryError:
        news = Failed(422, "the scan ran out of memory; narrow the time range or the subjects")
    except Exception:
        logger.exception("a scan failed")
        news = Failed(422, "the scan failed unexpectedly; the worker's log says why")
    reply(scan_id, news)


def _end_with(worker_pid: int, is_busy: threading.Event) -> None:
    """An idle scanner learns from its pipe that the worker is gone."""
    while is_busy.wait() and os.getppid() == worker_pid:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _give_way() -> None:
    """To pages and bridges: for the cores, and when the system must end a process for lack of memory."""
    os.nice(os.getpriority(os.PRIO_PROCESS, os.getppid()) + NICENESS - os.nice(0))
    with suppress(OSError):  # only Linux has it
        Path("/proc/self/oom_score_adj").write_text("1000")


def serve() -> None:
    # Its worker says when it ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a plug-in prints must not be taken for a finished scan.
    pipe = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    is_busy = threading.Event()
    threading.Thread(target=_end_with, args=(os.getppid(), is_busy), daemon=True).start()
    # Before it gives way, since somebody may be waiting, and so that no scan's limits pay for it.
    list(SCAN_KINDS)
    import_module("cep.scans")
    import_module("bus.parquet.files")
    gc.freeze()
    _give_way()
    tidier = Tidier()
    with asyncio.Runner() as runner, suppress(BrokenPipeError):
        os.write(pipe, b"\n")
        for line in sys.stdin:
            is_busy.set()
            runner.run(carry_out(*line.split()))
            is_busy.clear()
            os.write(pipe, b"\n")
            if not select([sys.stdin], [], [], _LULL_SECONDS)[0]:
                expect_garbage()
                tidier.tidy()
                release_arrow_memory()
