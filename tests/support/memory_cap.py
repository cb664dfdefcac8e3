"""Busboard under a cap on each process's memory, and what a step costs it."""

import threading
import time
from contextlib import contextmanager, suppress

import psutil

from bus.limits import GIB, KIB, MIB
from tests.support.installation import BUSBOARD

CAP_BYTES = 3 * GIB // 2
# It holds every log, and copies a message several times on its way through a script.
REDIS_CAP_BYTES = 3 * GIB
# RLIMIT_DATA, which every child inherits.
CAPPED_BUSBOARD = ["sh", "-c", f'ulimit -S -d {CAP_BYTES // KIB} && exec "$@"', "sh", *BUSBOARD]


def raise_cap_of_redis(installation):
    installation.child("redis").rlimit(psutil.RLIMIT_DATA, (REDIS_CAP_BYTES, REDIS_CAP_BYTES))


@contextmanager
def measured(installation, step):
    """Prints the step's time, and the peak resident size of Busboard's largest process and of Redis."""
    processes = psutil.Process(installation.process.pid).children()
    redis = installation.child("redis")
    peaks, done = dict.fromkeys(processes, 0), threading.Event()

    def watch():
        while True:
            for process in processes:
                with suppress(psutil.Error):
                    peaks[process] = max(peaks[process], process.memory_info().rss)
            if done.wait(0.02):
                return

    watcher, start = threading.Thread(target=watch), time.monotonic()
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        seconds, of_redis, largest = time.monotonic() - start, peaks.pop(redis), max(peaks.values())
        print(f"\n{step}: {seconds:.2f} s, {largest // MIB} MiB, Redis {of_redis // MIB} MiB", end=" ")
