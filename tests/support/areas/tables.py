"""Tables in a running installation."""

from tests.support.installation import unique
from tests.support.waiting import wait_for

ORDERS = {"columns": {"id": "long", "price": "float", "status": "string"}, "key": ["id"]}


def start_table(installation, sections=None, **settings):
    table = {"name": unique("T")} | ORDERS | settings
    installation.apply(tables=[table], **sections or {})
    whole(
        installation,
        table["name"],
        min(table.get("replicas", 2), len(installation.get("/status")["workers"])),
    )
    return table["name"]


def whole(installation, table, replicas=2, until=lambda replicas: True):
    """Waits until each partition has a leader, and so many replicas that agree. Returns them, the leaders first."""

    def agreeing():
        info = installation.poll(f"/tables/{table}") or {"replicas": [], "partitions": 1}
        found = sorted(info["replicas"], key=lambda each: each["role"] != "leader")
        states = {(each["partition"], each["position"], each["checksum"], each["state"]) for each in found}
        counts = len(found) / replicas, len(states), sum(each["role"] == "leader" for each in found)
        return (
            set(counts) == {info["partitions"]}
            and {each[3] for each in states} == {"running"}
            and until(found)
            and found
        )

    try:
        return wait_for(agreeing)
    except AssertionError:
        raise AssertionError(installation.poll(f"/tables/{table}")) from None


def put(installation, table, rows, method="PUT"):
    response = installation.api.request(method, f"/tables/{table}/rows", json=rows)
    assert response.status_code == 200, response.text


def table_rows(installation, table, **params):
    wait_for(lambda: installation.poll(f"/tables/{table}/rows", limit=1))
    return installation.get_all(f"/tables/{table}/rows", **params)
