from uuid import uuid4

from bus.codecs import UNBOUND
from bus.message import Message
from portal.buses.births import StoredBirths
from tests.support.sparkplug import INT16, metric

DATA = Message("spBv1.0/plant/NDATA/press", metric(2**32 - 18, alias=1))


def birth(name):
    return Message("spBv1.0/plant/NBIRTH/press", metric(0, name, 1, INT16))


async def test_later_bridges_and_other_listeners_know_the_births_that_a_bridge_has_heard(redis):
    bus = uuid4().hex

    async def read(births, *before):
        return UNBOUND.values((await births.noted([*before, DATA]))[-1])["metrics"]

    first, successor = (StoredBirths(bus, redis, is_writer=True, hears_all=True) for _ in range(2))
    listener = StoredBirths(bus, redis)
    assert await read(listener) == await read(first) == {"#1": 2**32 - 18}
    assert await read(first, birth("old")) == await read(successor) == await read(listener) == {"old": -18}
    assert (
        await read(successor, birth("new")) == await read(successor) == await read(listener) == {"new": -18}
    )
