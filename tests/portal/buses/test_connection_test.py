import asyncio
import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from bus.message import Message
from bus.transports import KINDS, probe
from bus.transports.listener import connected
from portal.buses.connection_test import try_connection
from portal.buses.models import Bus
from portal.buses.services import BUSES
from portal.configuration.specs import SettingsError
from portal.core.db.connections import in_thread
from tests.support.brokers.credentials import Identity
from tests.support.servers import MosquittoServer, MosquittoWebSocketServer, NatsWebSocketServer
from tests.support.waiting import PATIENCE_SECONDS

ACL_PLUGIN = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)


async def test_pattern_that_is_legal_but_probably_a_mistake_does_not_pass(nats_server):
    patterns = {"subjects": ["quotes.>", "orders.#", "a,b"], "exclude": ["beat*"]}
    steps = await try_connection(Bus(name="b", kind="nats", options={"url": nats_server.url}, **patterns))
    assert [step.text for step in steps if "subscribed" in step.text] == ["subscribed to quotes.>"]
    meant = [step.text.split("you probably meant ")[1][:9] for step in steps if not step.ok]
    assert meant == ["'orders.>", "'a' and '", "'beat.>';"]


async def problems(kind, url, subjects=("a",), **options):
    bus = Bus(name="b", kind=kind, subjects=list(subjects), options=KINDS[kind].clean({"url": url} | options))
    return [step.text for step in await try_connection(bus) if not step.ok]


# A NATS server gives a handshake 2 s, which a loaded machine can miss.
@pytest.mark.parametrize("kind", ["mqtt", pytest.param("nats", marks=pytest.mark.drill)])
async def test_port_that_speaks_another_way_is_named(tmp_path, started, monkeypatch, kind):
    monkeypatch.setattr(probe, "_SECONDS", PATIENCE_SECONDS)
    ca = Identity(tmp_path, "ca")
    own, trust = Identity(tmp_path, "server", ca), {"ca": ca.certificate}
    files = f'cert_file: "{own.certificate_file}", key_file: "{own.key_file}"'
    nats = started(NatsWebSocketServer(tmp_path, f"tls {{ {files}, handshake_first: true }}", current=True))
    usual = started(NatsWebSocketServer(tmp_path, f"tls {{ {files} }}", f"tls {{ {files} }}"))
    mqtt = started(MosquittoWebSocketServer(tmp_path))

    def at(scheme, server, *, websocket=False):
        return f"{scheme}://127.0.0.1:{urlsplit(server.url).port if websocket else server.port}"

    cases = [
        ("nats", at("tls", nats), trust, f"{at('tls', nats)} with tls_first: true"),
        (
            "nats",
            at("nats", nats),
            {},
            f"{at('tls', nats)} with tls_first: true or {at('wss', nats)}, and need its CA certificate",
        ),
        (
            "nats",
            at("tls", usual),
            trust | {"tls_first": "true"},
            f"{at('tls', usual)} with tls_first: false",
        ),
        ("nats", at("nats", nats, websocket=True), {}, at("ws", nats, websocket=True)),
        ("nats", at("tls", usual, websocket=True), trust, at("wss", usual, websocket=True)),
        ("nats", at("ws", usual), {}, at("tls", usual)),
        ("mqtt", at("mqtt", mqtt, websocket=True), {}, mqtt.url),
        ("mqtt", at("wss", mqtt, websocket=True), {}, mqtt.url),
        ("mqtt", at("ws", mqtt), {}, at("mqtt", mqtt)),
    ]
    cases = [case for case in cases if case[0] == kind]
    found = await asyncio.gather(*(problems(kind, url, **options) for _, url, options, _ in cases))
    assert [each[-1].partition("you probably meant ")[2] for each in found] == [case[-1] for case in cases], (
        found
    )


async def test_advice_on_a_denied_wildcard_works(tmp_path, started):
    """By the rules that EMQX ships with."""
    rules = [{"acltype": "subscribeLiteral", "topic": each, "allow": False} for each in ("#", "+/#")]
    rules.append({"acltype": "subscribePattern", "topic": "$SYS/#", "allow": False})
    allowed = dict.fromkeys(("publishClientSend", "publishClientReceive", "subscribe", "unsubscribe"), True)
    groups, roles = [{"groupname": "all", "roles": [{"rolename": "r"}]}], [{"rolename": "r", "acls": rules}]
    (file := tmp_path / "acl.json").write_text(
        json.dumps({"defaultACLAccess": allowed, "groups": groups, "roles": roles, "anonymousGroup": "all"})
    )
    plugin = ACL_PLUGIN or pytest.skip("Mosquitto's dynamic security plugin is not installed")
    url = started(
        MosquittoServer(tmp_path, f"allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {file}")
    ).url
    wide, system, queue = await problems("mqtt", url, ["#", "$SYS/#", "$queue/jobs"])
    assert ("+ and +/+/#" in wide, "ACL" in system, "remove $queue/" in queue) == (True, True, True)
    topics = ["plant", "plant/a", "plant/a/b", "/", "other/a", "end"]
    async with connected(KINDS["mqtt"].open({"url": url})) as transport:
        # With what an adapter may ask for besides.
        await transport.subscribe(["+", "+/+/#", "plant/#"])
        await transport.publish(list(map(Message, topics)))
        delivery = await transport.catch_up()
    assert ([each.subject for each in delivery.messages], delivery.notices, transport.denied) == (
        topics,
        [],
        {},
    )


@pytest.mark.django_db(transaction=True, serialized_rollback=True)
async def test_exact_client_id_is_tried_only_while_no_bus_has_it(tmp_path, started):
    options = {"url": started(MosquittoServer(tmp_path)).url, "client_id": "mon"}
    bus = Bus(name="b", kind="mqtt", options=options)
    assert (await try_connection(bus))[1].text == "its client id is mon"
    await in_thread(bus.save)
    assert (await try_connection(bus))[1].text.startswith("its client id is mon-")
    for changed, problem in (
        ({}, "throw each other out"),
        ({"partitions": 2, "subjects": ["a", "b"]}, "2 partitions"),
    ):
        with pytest.raises(SettingsError, match=problem):
            await in_thread(BUSES.check, Bus(name="c", kind="mqtt", options=options, **changed), None)
