import multiprocessing
import sqlite3
import time
from contextlib import ExitStack, closing
from functools import cached_property, partial

import psutil
import redis

from tests.support.installation import Installation
from tests.support.servers import NatsServer
from tests.support.waiting import wait_for

_SPAWN = multiprocessing.get_context("spawn")


class Bench(ExitStack):
    """Starts servers and helpers as they are first needed, stops them at the end, and prints results."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.missed = 0

    @cached_property
    def installation(self):
        installation = self.enter_context(Installation(self.folder))
        installation.token("admin")
        # Processes that are still starting would take the cores.
        late = installation.child("--tasks")
        wait_for(lambda: late.cpu_percent(0.5) < 5)
        return installation

    @cached_property
    def redis(self):
        return self.enter_context(redis.Redis.from_url(self.installation.redis_url))

    def nats(self):
        return self.enter_context(NatsServer(self.folder))

    def spawn(self, function, *arguments):
        """Runs `function(pipe, *arguments)` in a process of its own, and returns our end of the pipe."""
        ours, theirs = _SPAWN.Pipe()
        process = _SPAWN.Process(target=function, args=(theirs, *arguments), daemon=True)
        process.start()
        theirs.close()
        self.callback(process.kill)
        return ours

    def wait_until(self, read, count):
        """Returns the moment at which `read` gives at least `count`. It must be cheap, unlike the API."""
        deadline = time.monotonic() + 120
        while (found := read()) < count:
            assert time.monotonic() < deadline, f"it has come to only {found:,} of {count:,}"
            time.sleep(0.01)
        return time.time()

    def wait_until_logged(self, log, count):
        return self.wait_until(partial(self.logged, log), count)

    def logged(self, log):
        return int(self.redis.hget(f"busboard:log:{log}:0:meta", "head") or 0)

    @cached_property
    def _database(self):
        file = self.installation.home / "busboard.sqlite3"
        return self.enter_context(closing(sqlite3.connect(file, check_same_thread=False)))

    def sql(self, query, *arguments):
        return self._database.execute(query, arguments).fetchall()

    def cube_facts(self, schema):
        query = "SELECT checkpoint ->> 'facts' FROM metrics_cubestate JOIN metrics_schema ON id = schema WHERE name = ?"
        return self.sql(query, schema)[0][0]

    def show(self, label, value, unit=""):
        print(f"  {label:<66}{_number(value):>12} {unit}", flush=True)

    def check(self, label, value, unit="", at_least=None, at_most=None):
        is_met = value >= at_least if at_most is None else value <= at_most
        self.missed += not is_met
        target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
        self.show(label, value, f"{unit} ({target}: {'met' if is_met else 'MISSED'})".lstrip())


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.2f}"


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def megabytes(process: psutil.Process):
    return process.memory_info().rss / 1e6
