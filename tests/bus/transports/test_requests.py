import asyncio
from contextlib import AsyncExitStack

import pytest

from bus.message import Message
from bus.transports.base import RefusedError
from bus.transports.requests import Requester
from tests.bus.transports.test_contract import SERVERS, Rig, body


@pytest.mark.parametrize("kind", ["nats", "rendezvous", "mqtt", "redis"])
async def test_reply_comes_to_an_inbox_or_a_chosen_subject(kind, tmp_path, started):
    async with AsyncExitStack() as stack:
        rig = Rig(kind, started(SERVERS[kind](tmp_path)), stack)
        responder, requester = await rig.connect("ask"), Requester(await rig.connect(), rig.kind.syntax)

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
