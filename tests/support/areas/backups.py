"""An installation with something of everything, fed with numbered orders, and all that it shows of them."""

from tests.support.areas.alerts import incidents
from tests.support.areas.recordings import downloaded, record
from tests.support.areas.streams import json_message, rows, start, wait_for_state
from tests.support.areas.tables import table_rows
from tests.support.metrics import calls_xml, hierarchy, stored_nodes
from tests.support.waiting import wait_for

COLUMNS = {"n": "long", "service": "string", "duration_us": "long", "pod": "string", "timestamp": "timestamp"}
SERVICES = 7
PASSWORD = "a-mail-password"


def _adapter(name, direction, subject, stream, **more):
    return {"name": name, "direction": direction, "bus": "local", "subject": subject, "stream": stream} | more


def furnish(installation):
    """Returns the recording."""
    certified = {"name": "out", "ledger": "out.ledger", "listeners": ["away"]}
    start(
        installation,
        buses=[{"name": "out", "kind": "local", "writable": True}],
        smtp={"host": "127.0.0.1", "from": "a@example.com", "user": "a", "password": PASSWORD},
        streams=[{"name": "Orders", "columns": COLUMNS}],
        adapters=[
            _adapter("in", "input", "orders.*", "Orders"),
            _adapter("out", "output", "copies", "Orders", bus="out", certified=certified),
        ],
        queries=[
            {"name": "sums", "ccl": "INSERT INTO Sums SELECT COUNT(*) AS n, SUM(n) AS total FROM Orders"}
        ],
        tables=[{"name": "Latest", "columns": COLUMNS, "key": ["service"], "from": "Orders", "replicas": 1}],
        metrics=[
            {"schema": calls_xml("Calls", hierarchy("H", ["service"], ["Hits", "Sum"])), "from": "Orders"}
        ],
        rules=[{"name": "hundreds", "stream": "Orders", "key": "service", "set": "n MOD 100 = 0"}],
    )
    for kind, name in (("cube", "Calls"), ("rule", "hundreds"), ("table", "Latest")):
        wait_for_state(installation, kind, name, "running")
    return record(installation, "local")


def orders(first, end):
    return [
        json_message(
            f"orders.s{n % SERVICES}",
            n=n,
            service=f"s{n % SERVICES}",
            duration_us=n,
            timestamp="2026-01-01T00:00:00Z",
        )
        for n in range(first, end)
    ]


def check_counted_once(installation, recording, count):
    """Orders 0 to `count` have gone through every component, none lost and none twice."""
    numbers = list(range(count))
    assert [row["n"] for row in rows(installation, "Orders", count)] == numbers
    sums = rows(installation, "Sums", count)
    assert [(row["n"], row["total"]) for row in sums] == [(n + 1, n * (n + 1) // 2) for n in numbers]
    wait_for(lambda: sorted(row["n"] for row in table_rows(installation, "Latest")) == numbers[-SERVICES:])
    wait_for(lambda: installation.get("/metrics/schemas/Calls")["facts"] >= count)
    assert stored_nodes(installation, "Calls/C/H", ["service"]) == {
        (f"s{at}",): {"Hits": len(numbers[at::SERVICES]), "Sum": sum(numbers[at::SERVICES])}
        for at in range(SERVICES)
    }
    raised = incidents(installation, "hundreds", len(numbers[::100]))
    assert len(raised) == len(numbers[::100])
    still_set = sum(n % 100 == 0 for n in numbers[-SERVICES:])
    wait_for(lambda: len(incidents(installation, "hundreds", state="set")) == still_set)
    wait_for(lambda: len(downloaded(installation, recording)) >= count)
    assert [each.payload for each in downloaded(installation, recording)] == [
        each.payload for each in orders(0, count)
    ]

    def owed():
        return installation.get("/correspondents")["items"][0]["listeners"][0]["unconfirmed"]

    wait_for(lambda: owed() >= count)
    assert owed() == count


def picture(installation, recording):
    """What must be the same after a restore."""
    messages = installation.get_all("/buses/local/messages")
    return {
        "export": installation.api.get("/configuration").raise_for_status().text,
        "messages": messages,
        "subjects": [
            (each["subject"], each["count"]) for each in installation.get_all("/buses/local/subjects")
        ],
        "rows": [installation.get_all(f"/streams/{name}/rows") for name in ("Orders", "Sums")],
        "table": table_rows(installation, "Latest"),
        "metrics": stored_nodes(installation, "Calls/C/H", ["service"]),
        "alerts": incidents(installation, "hundreds"),
        "recording": downloaded(installation, recording),
    }
