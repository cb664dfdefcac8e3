"""Certified programs that are stopped halfway, and started again."""

import asyncio

import pytest

from bus.certified.transport import CertifiedTransport
from bus.programs.console import Console, Tally
from bus.programs.definition import Program, ProgramError
from bus.programs.publisher import STANDALONE
from cep.programs import build
from portal.client.transports import open_transport
from tests.support.waiting import eventually


def start(server, heard, tally=None, **settings):
    program, console = Program(name="p", **settings), Console(tally or Tally(began_us=STANDALONE))
    console.on_received = lambda messages: heard.extend(int(each.payload) for each in messages)
    transport, kind = open_transport({"kind": "nats", "url": server.url})
    runner = build(program, kind)
    if program.certified:
        transport = CertifiedTransport(transport, kind, program.certified, runner.patterns)
    return asyncio.create_task(runner.run(transport, console)), console.tally


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


async def test_neither_repeats_nor_skips_after_a_stop(nats_server, tmp_path):
    heard, messages = [], [{"subject": "n", "text": "${counter}"}]
    sending = {"kind": "publisher", "messages": messages, "iterations": 20}
    sending["certified"] = {"name": "from", "ledger": str(tmp_path / "from"), "listeners": ["to"]}
    listening = {
        "kind": "subscriber",
        "subject": "n",
        "certified": {"name": "to", "ledger": str(tmp_path / "to")},
    }
    publisher, tally = start(nats_server, [], **sending, interval="1h")
    await eventually(lambda: tally.sent)
    await stop(publisher)
    publisher, _ = start(nats_server, [], **sending)
    subscriber, _ = start(nats_server, heard, **listening, pause="1h")
    await eventually(lambda: heard)
    await stop(subscriber)
    for count in (4, 15):
        await start(nats_server, heard, **listening, stop_count=count)[0]
    await publisher
    assert heard == list(range(1, 21))


async def test_publisher_ends_where_nothing_fits_or_its_rows_have_changed(nats_server):
    program = {
        "kind": "publisher",
        "iterations": 0,
        "messages": [{"subject": "n", "text": '{"n": ${counter:I8}}'}],
    }
    publisher, tally = start(nats_server, [], **program)
    with pytest.raises(ProgramError, match="could be sent"):
        await publisher
    assert tally.sent == 127
    with pytest.raises(ProgramError, match="rows have changed"):
        await start(nats_server, [], tally, **program, rows=[{"a": "1"}])[0]


async def test_edited_publisher_begins_anew_and_says_what_nobody_is_owed(nats_server, tmp_path):
    sending = {
        "kind": "publisher",
        "iterations": 3,
        "certified": {"name": "a", "ledger": str(tmp_path / "a")},
    }
    publisher, tally = start(nats_server, [], **sending, messages=[{"subject": "n"}], interval="1h")
    await eventually(lambda: tally.sent)
    await stop(publisher)
    publisher, tally = start(nats_server, [], **sending, messages=[{"subject": "other"}])
    await publisher
    assert [(each.text.partition(" is")[0], each.repeats) for each in tally.log] == [
        ("No certified listener", 3)
    ]
