"""No request gets a server error: neither schemathesis's, nor a working one with one awkward value in it."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random
from urllib.parse import quote, unquote, urlencode

import hypothesis
import pytest

from tests.fuzzing.furnished import FRESH, Furnished
from tests.support.installation import Installation
from tests.support.servers import PostgresServer, RedisServer

pytestmark = [pytest.mark.drill, pytest.mark.timeout(3600)]

SEED = int(os.environ.get("FUZZ_SEED", "1"))
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "20"))
ROUTES = re.compile(os.environ.get("FUZZ_ROUTES", ""))
# It can name any host. The `configuration` fuzz target covers it, where nothing is started.
LEFT_OUT = {"POST /configuration"}
_ACTION = {"action": "client", "params": {"connection": "fuzzing"}}
_TEXTS = ["a\0b", "\ud800", "x" * 3000, "9" * 30, "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "²"]
_NUMBERS = [-1, 2**31, 2**63, 10**400, 1e308, float("nan")]
_numbers = count()


def fence(*servers):
    """The environment of a process that can reach only these."""
    folders = [str(Path(__file__).with_name("fence")), os.environ.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "FENCE_PORTS": " ".join(str(each.port) for each in servers),
    }


def pinned(value):
    """Without whatever could name a host, an address or a ledger's file, and without long waits."""
    if isinstance(value, list):
        return [pinned(each) for each in value]
    if not isinstance(value, dict):
        return value
    dropped = ("transport", "certified", "params", "destination", "wait", "wait_seconds")
    kept = {key: pinned(each) for key, each in value.items() if key not in dropped}
    if isinstance(kept.get("action"), dict):
        kept["action"] |= _ACTION
    if isinstance(kept.get("actions"), list):
        kept["actions"] = [each | _ACTION for each in kept["actions"] if isinstance(each, dict)]
    return kept | {"rate": 5} if kept.get("kind") == "publisher" else kept


def with_known_bodies(document):
    """schemathesis refuses media types that it cannot write, so those bodies become any bytes."""
    for operations in document["paths"].values():
        for body in (each["requestBody"] for each in operations.values() if "requestBody" in each):
            if "application/json" in body["content"]:
                body["content"]["application/json"].setdefault("schema", {"type": "object"})
            else:
                body["content"] = {
                    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
                }
    return document


def spoiled(value):
    """Copies in which one value, or one key, is awkward."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: each} for each in spoiled(inner))
        yield from (value | {key: "a"} for key in _TEXTS[:2])
    elif isinstance(value, list):
        for first in value[:1]:
            yield from ([each, *value[1:]] for each in spoiled(first))
    elif isinstance(value, str):
        yield from _TEXTS
    elif type(value) in (int, float):
        yield from _NUMBERS


class Caller:
    def __init__(self, installation):
        self.api, self.statuses, self.failures = installation.api, [], {}

    def call_each(self, method, template, requests):
        """A few at once, as from several users."""
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda request: self.call(method, template, **request), requests))
        print(f"{method} {template}: {len(self.statuses):,} so far")

    def call(self, method, template, path, query, body):
        def escaped(value):
            return quote(str(value), safe="", errors="surrogatepass")

        given = {name: value for name, value in query.items() if value is not None and name != "wait"}
        address = template.format_map({name: escaped(value) for name, value in path.items()})
        address += f"?{urlencode(given, doseq=True, errors='surrogatepass')}"
        if isinstance(body, bytes):
            with suppress(ValueError):
                body = json.loads(body)
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(pinned(body), default=repr).encode()
        fresh = f"{FRESH}{next(_numbers)}"
        address, body = address.replace(FRESH, fresh), body and body.replace(FRESH.encode(), fresh.encode())
        response = self.api.request(
            method, address, content=body, headers={"Content-Type": "application/json"}
        )
        self.statuses.append(response.status_code)
        if response.is_server_error:
            print(f"{response.status_code} {method} {address:.200} {body!r:.300} {response.text:.150}")
            self.failures.setdefault(
                f"{method} {template}: {response.status_code} {response.text[:150]!r}",
                f"{address:.200} {body!r:.300}",
            )
        return response


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    with PostgresServer(folder) as database, RedisServer(folder, persistent=True) as store:
        running = Installation(folder, "--workers", "1", DATABASE_URL=database.url, REDIS_URL=store.url)
        running.environment |= fence(running, database, store)
        with running:
            yield running


@pytest.fixture(scope="module")
def routes(own):
    """Each with its description and a request that works. Those that delete come last."""
    furnished, document = Furnished(own), own.get("/openapi.json")
    found = [
        (method.upper(), path.removeprefix("/api/v1"), operation.get("parameters", []))
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]
    return [
        (method, path, furnished.request(method, path, parameters))
        for method, path, parameters in sorted(
            found, key=lambda each: (each[0] == "DELETE", each[0] != "GET")
        )
        if f"{method} {path}" not in LEFT_OUT and ROUTES.match(f"{method} {path}")
    ]


def check(own, caller, routes):
    statuses = Counter(caller.statuses)
    print(f"\n{len(routes)} routes, {statuses.total():,} requests: {sorted(statuses.items())}")
    assert not caller.failures, "\n".join(f"{what}\n    {how}" for what, how in caller.failures.items())
    assert "Traceback" not in own.output, own.output
    assert "Fenced off" not in own.output, own.output


def test_fence_lets_only_named_servers_through(tmp_path):
    with RedisServer(tmp_path) as named, RedisServer(tmp_path) as other:
        for server, is_refused in ((named, False), (other, True)):
            code = f"import socket; socket.socket().connect(('127.0.0.1', {server.port}))"
            ended = subprocess.run(
                [sys.executable, "-c", code], env=os.environ | fence(named), capture_output=True, text=True
            )
            assert (bool(ended.returncode), "Fenced off" in ended.stderr) == (is_refused, is_refused)


def test_awkward_values_in_working_requests(own, routes):
    caller, refused = Caller(own), []
    for method, path, request in routes:
        requests = [
            request | {part: request[part] | {name: value}}
            for part in ("path", "query")
            for name in request[part]
            for value in (*_TEXTS, 2**31, -1, "nan")
        ]
        caller.call_each(
            method, path, requests + [request | {"body": each} for each in spoiled(request["body"])]
        )
        if method != "DELETE" and not (response := caller.call(method, path, **request)).is_success:
            refused.append(f"{method} {path}: {response.text:.150}")
    print("\nRefused as they are:", *refused, sep="\n")
    check(own, caller, routes)


def test_requests_from_schemathesis(own, routes):
    import schemathesis  # scripts/drill installs it

    schema, caller, random = (
        schemathesis.openapi.from_dict(with_known_bodies(own.get("/openapi.json"))),
        Caller(own),
        Random(SEED),
    )

    def steered(generated, working, share):
        """Made-up names would seldom get past the first look-up."""
        if not (isinstance(generated, dict) and isinstance(working, dict)):
            return generated
        return generated | {
            name: value for name, value in working.items() if value is not None and random.random() < share
        }

    def as_request(case, working):
        named = {name: unquote(str(value)) for name, value in (case.path_parameters or {}).items()}
        body = getattr(case.body, "data", case.body) if case.media_type else None
        return {
            "path": working["path"] | steered(named, working["path"], 0.7),
            "query": steered(dict(case.query or {}), working["query"], 0.7),
            "body": steered(body, working["body"], 0.5),
        }

    def try_route(method, path, request):
        operation = schema[f"/api/v1{path}"][method]
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=EXAMPLES,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
            deadline=None,
            database=None,
        )
        @hypothesis.given(hypothesis.strategies.one_of(modes))
        def generate(case):
            cases.append(case)

        cases = []
        generate()
        caller.call_each(method, path, [as_request(case, request) for case in cases])

    for route in routes:
        try_route(*route)
    check(own, caller, routes)
