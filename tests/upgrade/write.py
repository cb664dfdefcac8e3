"""Has release 0.1.0 write the fixture beside this file. It needs Linux, git and a C compiler.

    .venv/bin/python -m tests.upgrade.write

The release runs with its clock in 2021, so that the tests open old data on any day.
"""

import ast
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import redis

from bus.message import Message
from tests.support.areas.alerts import incidents
from tests.support.areas.recordings import in_state
from tests.support.areas.recordings import post as post_json
from tests.support.areas.streams import post, rows, wait_for_state
from tests.support.areas.tables import put, table_rows
from tests.support.installation import Installation
from tests.support.protobuf import order
from tests.support.waiting import wait_for
from tests.upgrade import shop
from tests.upgrade.shop import RELEASE, WRITTEN, WRITTEN_IN

COMMIT = "5a46cd1"
THEN = datetime(2021, 1, 4, 9, tzinfo=UTC)
# What must be answered as before. Each maps to the keys that may differ, as they tell of the present.
ASKED = {
    "/buses/shop/messages?limit=1000": [],
    "/buses/shop/subjects": ["rate", "history"],
    "/buses/floor/messages": [],
    "/streams/Orders/rows?with_time=true": [],
    "/streams/Sums/rows?with_time=true": [],
    "/streams/Counts/rows": [],
    "/tables/Latest/rows": [],
    "/tables/Notes/rows": [],
    "/metrics/nodes?hierarchy=Calls/C/H&level=service": ["version"],
    "/metrics/nodes?hierarchy=Calls/C/H&level=minutes": ["version"],
    "/metrics/facts?hierarchy=Calls/C/H": [],
    "/alerts?rule=slow": ["no_data"],
    "/lists/orders": [],
    "/lists/captured": [],
    "/comparisons": [],
    "/variables": [],
    "/dashboards/floor": [],
    "/programs/greeter/console": [],
}
# Without an end to their wait, unlike those that the release queues itself.
QUEUE_EVERY_TASK = """
from portal.celery import app
app.loader.import_default_modules()
for name in [name for name in app.tasks if name.startswith("portal.")]:
    app.send_task(name, [1] if name.endswith(".deliver") else [])
"""


def export_release(folder):
    archive = subprocess.run(["git", "archive", COMMIT], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    settings = f"-DCLOCK_BACK={int(time.time() - THEN.timestamp())}", f'-DHOST="{shop.HOST}"'
    source = Path(__file__).with_name("elsewhere.c")
    subprocess.run(["cc", "-shared", "-fPIC", *settings, "-o", folder / "elsewhere.so", source], check=True)
    return {
        "PYTHONPATH": str(folder),
        "LD_PRELOAD": str(folder / "elsewhere.so"),
        "DJANGO_SETTINGS_MODULE": "portal.settings",
        "LOGNAME": shop.USER,
        # So that a table takes a snapshot, and a query fails.
        "BUSBOARD_LOG_BYTES": "1MiB",
        "BUSBOARD_MAX_QUERY_ROWS": "1000",
    }


def python(old, *arguments):
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(
        command, env=old.environment, cwd=old.folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def documented(source):
    text = "".join(page.read_text() for page in sorted((source / "docs").glob("*.md")))
    for line in re.findall(r"^from (?:bus|cep|portal)\b.* import .*", text, re.MULTILINE):
        (statement,) = ast.parse(line).body
        yield from (f"import {statement.module} {each.name}" for each in statement.names)
    yield from (f"variable {name}" for name in re.findall(r"`(BUSBOARD_[A-Z_]+)`", text))


def furnish(old, nats):
    """Returns the tokens and the recordings' ids."""
    # By a relative path, since the audit list keeps it.
    (old.folder / "tests").symlink_to(RELEASE.parents[1])
    old.run("apply", f"tests/upgrade/{RELEASE.name}/configuration.yaml")
    floor = {"user": shop.USER, "password": shop.PASSWORD, "subjects": [">"], "exclude": ["noise.>"]}
    old.add_bus("nats", name="floor", url=nats.url, **floor)
    old.run("user", "add", shop.USER, "--role", "operator")
    old.run("user", "password", shop.USER, input=f"{shop.PASSWORD}\n" * 2)
    tokens = {
        role: old.run("token", "create", role, "--role", role).stdout.strip() for role in ("admin", "support")
    }
    wait_for(lambda: {each["state"] for each in old.get("/status")["components"]} <= {"running", "disabled"})
    ended = post_json(old, "/recordings", name="morning", bus="shop", subject="orders.*", max_count=10)
    going = post_json(old, "/recordings", name="all day", bus="shop", subject="orders.*")
    for each in (ended, going):
        in_state(old, each, "recording")
    return {"tokens": tokens, "recordings": {"ended": ended["id"], "going": going["id"]}}


def count(old, first, end):
    old.publish("shop", *shop.orders(first, end))
    for stream in ("Sums", "Recent", "Counts"):
        rows(old, stream, end)
    wait_for(lambda: old.get("/metrics/schemas/Calls")["facts"] == end)
    wait_for(lambda: max((row["n"] for row in table_rows(old, "Latest")), default=0) == end - 1)
    wait_for(lambda: old.get("/correspondents")["items"][0]["listeners"][0]["unconfirmed"] == end)
    wait_for(lambda: old.get("/programs/echo/console")["counters"]["sent"] == end)


def fill(old):
    """A query's state lies partly in its snapshot, and partly in the rows after it. So does a table's."""
    old.publish("floor", Message("quotes.acme", b'{"px": 5}', headers=(("desk", "bond"),)))
    old.publish("shop", Message("proto.new", order("")), Message("bytes", bytes(range(256))))
    post(old, "Wide", [{"id": n} for n in range(2500)])
    for name in ("greedy", "greedy-split"):
        wait_for(lambda name=name: {each["state"] for each in old.parts("query", name)} == {"failed"})
    client = redis.Redis.from_url(old.redis_url)
    put(old, "Notes", [{"id": 1, "text": "kept"}])
    for turn in range(12):
        put(old, "Notes", [{"id": 2, "text": str(turn % 10) * 100_000}])
        wait_for(lambda turn=turn: len(rows(old, "NotesDelta", turn + 2)))
    put(old, "Notes", [{"id": 2}], "DELETE")
    put(old, "Notes", [{"id": 3, "text": "later"}])
    wait_for(lambda: [row["id"] for row in table_rows(old, "Notes")] == [1, 3])
    assert client.keys("busboard:snapshot:table:*")

    def states():
        keys = [key for key in client.keys("busboard:snapshot:query:*") if b"draft" not in key]
        return {key: sum(map(len, client.lrange(key, 1, -1))) for key in keys}

    empty = states()
    count(old, 0, 20)
    wait_for(lambda: all(states()[key] > size for key, size in empty.items()))
    wait_for(lambda: old.get("/buses/out/messages", subject="alerts.set")["items"])
    # From here on, tasks stay in their queues, and the second incident's notice is not sent.
    tasks = old.child("--tasks")
    old.freeze(tasks)
    count(old, 20, WRITTEN)
    incidents(old, "slow", 2)
    python(old, "-c", QUEUE_EVERY_TASK)
    return tasks


def without(keys, value):
    if isinstance(value, dict):
        return {key: without(keys, each) for key, each in value.items() if key not in keys}
    return [without(keys, each) for each in value] if isinstance(value, list) else value


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(THEN.timestamp()), deep=False)


def pack(old):
    with closing(sqlite3.connect(old.home / "busboard.sqlite3")) as database:
        database.execute("VACUUM")
    with tarfile.open(RELEASE / "installation.tar.xz", "w:xz") as archive:
        for name in ("busboard.sqlite3", "secret.key", "redis/appendonlydir", "files", "ledgers"):
            archive.add(old.home / name, f"home/{name}", filter=anonymous)
        archive.add(old.folder / "backup", "backup", filter=anonymous)


def write(source):
    old = Installation(WRITTEN_IN, "--workers", "1", **export_release(source))
    with shop.nats_with_login(source) as nats, old:
        assert python(old, "-c", "import portal; print(portal.__file__)").startswith(str(source))
        known = furnish(old, nats) | {"nats_url": nats.url}
        tasks = fill(old)
        wait_for_state(old, "adapter", "in", "running")
        known["answers"] = {
            path: without(["next", "marks", *keys], old.api.get(path).raise_for_status().json())
            for path, keys in ASKED.items()
        }
        known["audit"] = old.get_all("/audit")
        (RELEASE / "export.yaml").write_text(old.run("export").stdout.replace(nats.url, shop.NATS_URL))
        old.run("backup", "backup", "--with-key")
        names = {*python(old, Path(__file__).with_name("interface.py")).splitlines(), *documented(source)}
        old.process.terminate()
        tasks.kill()
        old.process.wait(60)
    assert "Traceback" not in old.output, old.output
    (RELEASE / "interface.txt").write_text("".join(f"{name}\n" for name in sorted(names)))
    (RELEASE / "known.json").write_text(json.dumps(known) + "\n")
    pack(old)


if __name__ == "__main__":
    WRITTEN_IN.mkdir()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
    finally:
        shutil.rmtree(WRITTEN_IN)
