from portal.buses.connection_test import try_connection
from portal.buses.models import Bus


async def test_pattern_that_is_legal_but_probably_a_mistake_does_not_pass(nats_server):
    patterns = {"subjects": ["quotes.>", "orders.#", "a,b"], "exclude": ["beat*"]}
    steps = await try_connection(Bus(name="b", kind="nats", options={"url": nats_server.url}, **patterns))
    assert [step.text for step in steps if "subscribed" in step.text] == ["subscribed to quotes.>"]
    meant = [step.text.split("you probably meant ")[1][:9] for step in steps if not step.ok]
    assert meant == ["'orders.>", "'a' and '", "'beat.>';"]
