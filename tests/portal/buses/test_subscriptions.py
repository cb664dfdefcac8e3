import pytest

from portal.buses.bridge.subscriptions import Subscriptions
from portal.buses.models import Bus


@pytest.mark.parametrize(
    ("kind", "requested", "subscribed"),
    [
        ("rendezvous", "A.>", [">"]),
        ("rendezvous", "_RV.>", [">", "_RV.>"]),
        ("nats", "_RV.>", [">"]),
        ("mqtt", "a/#", ["#"]),
        ("mqtt", "$SYS/#", ["#", "$SYS/#"]),
    ],
)
def test_adapters_pattern_is_subscribed_to_unless_it_comes_already(kind, requested, subscribed):
    bus = Bus(name="a", kind=kind, subjects=subscribed[:1])
    assert Subscriptions(bus, 0, (requested,)).patterns == subscribed
