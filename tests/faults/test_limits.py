"""Each limit at its default, just below and far above, with every process under a memory cap."""

import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import psutil
import pytest
import redis

from bus.files import write_file
from bus.files.lines import write_line
from bus.limits import GIB, KIB, MIB
from bus.message import Message
from tests.support.areas import streams
from tests.support.installation import Installation, unique
from tests.support.memory_cap import CAPPED_BUSBOARD, measured, raise_cap_of_redis
from tests.support.metrics import calls_xml, hierarchy
from tests.support.servers import RedisServer
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 240


@pytest.fixture
def own(tmp_path):
    """One worker holds everything. Afterwards the same processes run, and a message still gets through."""
    with Installation(tmp_path, "--workers", "1", command=CAPPED_BUSBOARD) as running:
        raise_cap_of_redis(running)
        running.api.timeout = PATIENCE_SECONDS
        running.add_bus(name="b")
        processes = set(psutil.Process(running.process.pid).children())
        yield running
        running.publish(running.add_bus(), Message("still", b"here"))
        assert set(psutil.Process(running.process.pid).children()) == processes, running.output
    assert "Traceback" not in running.output, running.output


def line(subject, text):
    return b'{"subject":"%s","text":"%s"}\n' % (subject.encode(), text)


def send(own, content):
    return own.api.post("/buses/b/messages", content=content)


def received(own, count):
    return wait_for(
        lambda: (seen := own.poll("/buses/b")).get("received", 0) >= count and seen, PATIENCE_SECONDS
    )


def publish(own, message):
    """Waits longer than `Installation.publish`."""
    before = own.get("/buses/b")["received"]
    assert send(own, write_line(message)).is_success
    received(own, before + 1)


def newest(own):
    return f"/buses/b/messages/{own.get('/buses/b/messages', limit=1)['items'][0]['id']}"


def upload(own, file_name, content):
    return own.api.post(
        "/recordings/file", params={"name": unique("r"), "file_name": file_name}, content=content
    )


def assert_refused(response, variable):
    assert response.is_client_error, response.text
    assert variable in response.json()["detail"]


def test_every_limit_is_a_documented_setting():
    sources = (path.read_text() for name in ("bus", "cep", "portal") for path in (ROOT / name).rglob("*.py"))
    variables = {name for source in sources for name in re.findall(r'read_limit\(\s*"(\w+)"', source)}
    assert len(variables) > 10
    assert variables <= set(re.findall(r"`(BUSBOARD_\w+)`", (ROOT / "docs/configuration.md").read_text()))


@pytest.mark.drill
def test_message(own):
    size = 64 * MIB - KIB
    with measured(own, "a message of just under 64 MiB"):
        assert send(own, line("a", b"x" * size)).is_success
        received(own, 1)
        assert len(own.api.get(f"{newest(own)}/raw").content) == size
    for mebibytes in (100, 640):
        content = iter([b'{"subject":"a","text":"', *[b"x" * MIB] * mebibytes, b'"}'])
        with measured(own, f"a message of {mebibytes} MiB"):
            assert_refused(send(own, content), "BUSBOARD_MAX_MESSAGE_BYTES")
    with measured(own, "a file that is one line of 500 MiB"):
        parts = (b"x" * MIB if at else b'{"text":"' for at in range(501))
        assert_refused(upload(own, "a.jsonl", parts), "BUSBOARD_MAX_MESSAGE_BYTES")


@pytest.mark.drill
def test_message_from_a_broker(own, tmp_path):
    unbuffered = ["--client-output-buffer-limit", "pubsub 0 0 0"]
    with (
        RedisServer(tmp_path, arguments=unbuffered) as broker,
        redis.Redis.from_url(broker.url, socket_timeout=PATIENCE_SECONDS) as client,
    ):
        bus = own.add_bus("redis", url=broker.url)
        for size, counts in ((64 * MIB - KIB, (2, 0)), (320 * MIB, (3, 1))):
            with measured(own, f"a broker's message of {size / MIB:.0f} MiB"):
                client.publish("a", b"x" * size)
                client.publish("a", b"next")
                wait_for(
                    lambda counts=counts: (
                        tuple(map(own.poll(f"/buses/{bus}").get, ("received", "dropped"))) == counts
                    ),
                    PATIENCE_SECONDS,
                )


@pytest.mark.drill
def test_inflated_message(own):
    for mebibytes in (63, 4096):
        publish(own, Message("a", gzip.compress(b"x" * MIB) * mebibytes))
        with measured(own, f"a message that inflates to {mebibytes} MiB"):
            shown = own.api.get(f"{newest(own)}/text")
        if mebibytes < 64:
            assert shown.text.count("x") == mebibytes * MIB
        else:
            assert_refused(shown, "BUSBOARD_MAX_MESSAGE_BYTES")


@pytest.mark.drill
def test_decoded_payload(own):
    streams.start(
        own,
        streams=[{"name": "S", "columns": {"id": "long"}}],
        adapters=[{"name": "in", "direction": "input", "bus": "b", "subject": "a", "stream": "S"}],
    )
    for mebibytes, not_decoded in ((8, 0), (60, 1)):
        items = b'{"a":1},' * (mebibytes * MIB // 8 - 10)
        with measured(own, f"JSON of just under {mebibytes} MiB"):
            publish(own, Message("a", b'{"items":[%s0],"id":%d}' % (items, mebibytes)))
            found = own.get("/buses/b/messages", where=f"id = {mebibytes}", limit=1)
            assert (len(found["items"]), found["not_decoded"]) == (1 - not_decoded, not_decoded)
            detail = own.get(newest(own))
    assert "BUSBOARD_MAX_DECODED_BYTES" in detail["problem"]
    publish(own, streams.json_message("a", id=1))
    wait_for(lambda: own.poll("/streams/S").get("received", 0) >= 3, PATIENCE_SECONDS)
    assert streams.rows(own, "S", 3) == [{"id": 8}, {"id": None}, {"id": 1}]


@pytest.mark.drill
def test_nesting(own):
    for depth in (63, 1_000_000):
        with measured(own, f"fields {depth:,} deep"):
            publish(own, Message("a", b'{"a":' * depth + b"1" + b"}" * depth))
            detail = own.get(newest(own), format="json")
        assert len(detail["fields"]) == depth if depth < 64 else "BUSBOARD_MAX_NESTING" in detail["problem"]
    own.apply(streams=[{"name": "S", "columns": {"id": "long"}}])
    for depth in (62, 15_000):
        ccl = f"SELECT {'ABS(' * depth}id{')' * depth} AS n FROM S"
        with measured(own, f"an expression {depth:,} deep"):
            answer = own.api.post("/queries", json={"name": f"q{depth}", "into": f"T{depth}", "ccl": ccl})
        if depth < 64:
            streams.wait_for_state(own, "query", f"q{depth}", "running")
        else:
            assert_refused(answer, "BUSBOARD_MAX_NESTING")


@pytest.mark.drill
def test_subjects(own):
    def tracked(subject):
        return own.get("/buses/b/subjects", match=subject)["items"]

    for first, end in ((0, 99_000), (99_000, 990_000)):
        with measured(own, f"{end:,} subjects"):
            for start in range(first, end, 33_000):
                lines = (line(f"s.{n // 1000}.{n}", b"x") for n in range(start, start + 33_000))
                assert send(own, b"".join(lines)).is_success
                assert received(own, start + 33_000)["dropped"] == 0
            wait_for(lambda last=end - 1: tracked(f"s.{last // 1000}.{last}"), PATIENCE_SECONDS)
            assert bool(tracked("s.0.0")) == (end < 100_000)
    assert 90_000 < len(own.get_all("/buses/b/subjects")) <= 100_000


@pytest.mark.drill
def test_log(own):
    batch = line("a", b"x" * (MIB - KIB)) * 25
    for first, end in ((0, 250), (250, 1250)):
        with measured(own, f"{end:,} MiB through a log"):
            for count in range(first, end, 25):
                assert send(own, batch).is_success
                status = received(own, count + 25)
        assert 240 * MIB < status["log"]["bytes"] <= 256 * MIB
        assert (status["log"]["messages"] == end) == (end < 256)
        assert status["dropped"] == 0


@pytest.mark.drill
def test_uploaded_file(own):
    one = line("a", b"x" * (MIB - KIB))
    with measured(own, "a file of just under 512 MiB"):
        assert upload(own, "a.jsonl", (one for _ in range(512))).json()["messages"] == 512
    with measured(own, "a file of 2 GiB"):
        # Without a length, so that it is refused only once it has passed the limit.
        assert_refused(upload(own, "a.jsonl", (one for _ in range(2048))), "BUSBOARD_MAX_FILE_BYTES")


@pytest.mark.drill
def test_inflated_file(own):
    single = io.BytesIO()
    write_file(single, "a.rbz", [Message("a", b"x" * (4 * MIB - KIB))], lambda note: None)
    record, file = zipfile.ZipFile(single).read("0"), io.BytesIO()
    for first, end in ((0, 512), (512, 2048)):
        with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(first, end):
                archive.writestr(str(number), record)
        with measured(own, f"a file that inflates to just under {end * 4 * MIB // GIB} GiB"):
            answer = upload(own, "a.rbz", file.getvalue())
        if end == 512:
            assert answer.json()["messages"] == 512
        else:
            assert_refused(answer, "BUSBOARD_MAX_INFLATED_BYTES")


@pytest.mark.drill
@pytest.mark.parametrize(
    ("held", "select"),
    [
        ("rows", "SELECT id, COUNT(*) AS n FROM S KEEP 1 DAY HAVING id = 989999"),
        ("groups", "SELECT id, COUNT(*) AS n FROM S GROUP BY id HAVING id = 989999"),
        (
            "partial matches",
            "SELECT a.id FROM S AS a, E AS e MATCHING [1 DAY: a, e] ON a.id = e.id",
        ),
    ],
    ids=["rows", "groups", "matches"],
)
def test_held_by_a_query(own, held, select):
    streams.start(
        own,
        streams=[{"name": name, "columns": {"id": "long"}} for name in "SE"],
        queries=[
            {"name": "greedy", "ccl": f"INSERT INTO Last {select}"},
            {"name": "modest", "ccl": "INSERT INTO Few SELECT id FROM S WHERE id MOD 10000 = 0"},
        ],
    )

    def post(first, end):
        for start in range(first, end, 90_000):
            streams.post(own, "S", [{"id": n} for n in range(start, start + 90_000)])

    with measured(own, f"990,000 {held}"):
        post(0, 990_000)
        streams.post(own, "E", [{"id": 989_999}])
        wait_for(lambda: own.poll("/streams/Last").get("received"), PATIENCE_SECONDS)
    with measured(own, f"2,970,000 {held}"):
        post(990_000, 2_970_000)
        wait_for(lambda: own.component("query", "greedy").get("state") == "failed", PATIENCE_SECONDS)
        wait_for(lambda: own.poll("/streams/Few").get("received") == 297, PATIENCE_SECONDS)
    assert "BUSBOARD_MAX_QUERY_ROWS" in own.component("query", "greedy")["last_error"]
    assert len(streams.rows(own, "Few", 297)) == 297


@pytest.mark.drill
def test_keys_of_a_hierarchy(own):
    streams.start_cube(own, calls_xml(hierarchies=hierarchy("All", ["pod"], ["Hits", "Avg"])))

    def count(pods):
        fact = {"timestamp": "2026-01-01T00:00:00Z", "duration_us": 1}
        before = own.get("/metrics/schemas/Calls")["facts"]
        facts = [fact | {"pod": f"p{n}"} for n in pods]
        assert own.api.post("/metrics/schemas/Calls/facts", json=facts).is_success
        return wait_for(
            lambda: (seen := own.get("/metrics/schemas/Calls"))["facts"] >= before + len(facts) and seen,
            PATIENCE_SECONDS,
        )

    with measured(own, "99,000 keys"):
        assert count(range(99_000))["set_aside"] == 0
    with measured(own, "495,000 keys"):
        for start in range(99_000, 495_000, 99_000):
            seen = count(range(start, start + 99_000))
    assert seen["set_aside"] == 395_000
    assert "BUSBOARD_MAX_METRIC_KEYS" in json.dumps(own.get("/metrics/schemas/Calls/set-aside", limit=1))
    count([0])
    (node,) = own.get("/metrics/nodes", hierarchy="Calls/C/All", level="pod", path='"p0"')["items"]
    assert node["values"]["Hits"] == 2
