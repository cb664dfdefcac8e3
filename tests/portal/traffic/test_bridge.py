from unittest.mock import Mock

import pytest

from portal.traffic.bridge import Bridge
from portal.traffic.models import Bus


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
async def test_adapters_pattern_is_subscribed_to_unless_it_comes_already(
    kind, requested, subscribed, monkeypatch
):
    monkeypatch.setattr("portal.traffic.bridge.bus_log", Mock())
    bus = Bus(name="a", kind=kind, subjects=subscribed[:1])
    assert Bridge(bus, Mock(requests=(requested,)))._patterns() == subscribed
