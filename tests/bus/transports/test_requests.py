import asyncio
from contextlib import AsyncExitStack

import pytest

from bus.message import Message
from bus.transports.base import RefusedError
from bus.transports.requests import Requester
from tests.bus.transports.test_contract import SERVERS, Rig, body
from tests.support.brokers.transports import receive


@pytest.mark.parametrize("kind", ["nats", "rendezvous", "mqtt", "redis"])
async def test_reply_comes_to_an_inbox_or_a_chosen_subject(kind, tmp_path, started):
    async with AsyncExitStack() as stack:
        rig = Rig(kind, started(SERVERS[kind](tmp_path)), stack)
        responder, requester = await rig.connect("ask"), Requester(await rig.connect(), rig.kind)

        async def answer():
            while not (messages := (await responder.receive()).messages):
                pass
            await responder.publish([Message(messages[0].reply or "told", messages[0].payload)])

        for reply in (None, "told"):
            request = Message("ask", body(str(reply).encode()), reply=reply)
            if kind == "redis" and reply is None:
                with pytest.raises(RefusedError, match="cannot carry an inbox"):
                    await requester.ask(request, 30)
                continue
            answered, _ = await asyncio.gather(requester.ask(request, 30), answer())
            assert answered.reply.payload == request.payload
            assert answered.elapsed_us > 0
        assert await requester.ask(Message("nobody", body(b""), reply="told"), 0.05) is None


@pytest.mark.parametrize("given", [False, True])
async def test_two_requesters_on_one_reply_topic_each_get_their_own_reply(given, tmp_path, started):
    async with AsyncExitStack() as stack:
        rig = Rig("mqtt", started(SERVERS["mqtt"](tmp_path)), stack)
        responder = await rig.connect("ask")
        await responder.publish([Message("told", b"stored", headers=(("mqtt:retain", "true"),))])

        async def ask(payload):
            headers = (("mqtt:correlation-data", payload.decode()),) * given
            requester = Requester(await rig.connect(), rig.kind)
            return (await requester.ask(Message("ask", payload, 0, "told", headers), 30)).reply.payload

        async def answer():
            requests = await receive(responder, 2)
            await responder.publish(
                [Message("told", each.payload, 0, None, each.headers) for each in requests]
            )

        assert await asyncio.gather(ask(b"1"), ask(b"2"), answer()) == [b"1", b"2", None]
