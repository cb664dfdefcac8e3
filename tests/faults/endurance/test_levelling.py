"""Two hours of the demo's floor under `up`, with limits that it reaches in the first. Run it with -s."""

import os
import sqlite3
import time
from collections import defaultdict
from contextlib import closing, suppress
from statistics import median

import psutil
import pytest
from redis import Redis

from bus.limits import MIB
from tests.faults.endurance import floor
from tests.faults.endurance.load import comes_to, spawned, watching
from tests.support.areas.operations import all_run
from tests.support.peers.receivers import Webhook
from tests.support.waiting import wait_for

SECONDS = int(os.environ.get("DRILL_LEVELLING_SECONDS", 7200))
RATE = 300
LIMITS = {"BUSBOARD_MEMORY_BYTES": "64MiB", "BUSBOARD_HISTORY_BYTES": "4MiB", "BUSBOARD_SPILL_BYTES": "8MiB"}
KEPT_MINUTES = 15
KINDS = {
    "redis-server": None,
    "portal scanner": "a scanner",
    "worker --tasks": "task worker",
    "worker --name": "workers",
    "busboard web": "web",
}

pytestmark = [pytest.mark.drill, pytest.mark.timeout(SECONDS + 900)]


def with_short_retention(sections):
    (schema,), (flow,) = sections["metrics"], sections["flows"]
    kept = f'period="{KEPT_MINUTES}" unit="MINUTE" purge-frequency-period="60000"'
    schema["schema"] = schema["schema"].replace('period="1" unit="DAY"', kept)
    flow["keep"] = f"{KEPT_MINUTES}m"
    return sections


def folder_bytes(folder):
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_size if file.is_file() else 0
    return total


def memory_of(own):
    """Without the pages of files, whose share depends on what else the machine runs. Scanners come and go."""
    launcher, sizes = psutil.Process(own.process.pid), defaultdict(list)
    for process in [launcher, *launcher.children(recursive=True)]:
        with suppress(psutil.Error):
            command, memory = " ".join(process.cmdline()), process.memory_info()
            kind = next((kind for word, kind in KINDS.items() if word in command), "the rest")
            sizes[kind].append(memory.rss - memory.shared)
    return {
        kind: (max if kind == KINDS["portal scanner"] else sum)(each) for kind, each in sizes.items() if kind
    }


def sizes_of(own):
    with closing(sqlite3.connect(own.home / "busboard.sqlite3", timeout=30)) as database:
        pages, free, page_bytes = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    with Redis.from_url(own.redis_url) as redis:
        redis_bytes = redis.info("memory")["used_memory"]
    return {
        **memory_of(own),
        "Redis": redis_bytes,
        "Redis's files": folder_bytes(own.home / "redis"),
        "files": folder_bytes(own.home / "files"),
        "database": (pages - free) * page_bytes,
    }


def test_memory_files_and_the_database_level_off(start_installation, started, nats_server, kafka):
    own, hook = start_installation(**LIMITS), started(Webhook())
    own.apply(**with_short_retention(floor.configuration(nats_server.url, hook, kafka)))
    wait_for(lambda: all_run(own), 300)
    started(watching([own.url], own.token("viewer"), 10))
    sender = started(spawned(floor.send, nats_server.port, RATE, SECONDS))
    started(spawned(floor.pay, kafka.settings, RATE, SECONDS))

    began, quarters = time.monotonic(), defaultdict(lambda: [[], [], [], []])
    while sender.is_alive():
        elapsed, sizes = time.monotonic() - began, sizes_of(own)
        print(
            f"{elapsed:5.0f} s:",
            ", ".join(f"{name} {size / MIB:.1f}" for name, size in sizes.items()),
            flush=True,
        )
        for name, size in sizes.items():
            quarters[name][min(int(4 * elapsed / SECONDS), 3)].append(size / MIB)
        own.poll("/follow", value=str(int(elapsed) * RATE // 40))
        sender.join(SECONDS / 120)

    # Redis's files rise and fall with each rewrite, so their peaks count.
    levels = {
        name: list(map(max if name == "Redis's files" else median, each)) for name, each in quarters.items()
    }
    for name, each in levels.items():
        print(f"{name}, MiB by quarter:", ", ".join(f"{size:.1f}" for size in each))
    comes_to(lambda: own.get(f"/buses/{floor.BANK}")["received"], floor.payments_of(RATE, SECONDS))
    print(
        f"Logged {own.get(f'/buses/{floor.BUS}')['received']:,} of {RATE * SECONDS:,}; notices: {len(hook.alerts)}"
    )
    assert [name for name, each in levels.items() if each[3] > 1.1 * max(each[1:3])] == []
    assert "Traceback" not in own.output, own.output
