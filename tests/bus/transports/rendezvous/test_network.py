from bus.fields import Field, FieldType
from bus.times import SECOND_US
from bus.transports.rendezvous import network
from bus.transports.rendezvous.advisories import listen_advisory, session_advisory, write_advisory
from bus.transports.rendezvous.network import Network


def status(second, **counters):
    fields = [Field(name, FieldType.U64, count) for name, count in counters.items()]
    message = write_advisory(
        "HOST.STATUS.0A000001", [Field("hostaddr", FieldType.IPADDR32, "10.0.0.1"), *fields]
    )
    message.time_us = second * SECOND_US
    return message


def after(*advisories):
    state = Network()
    for advisory in advisories:
        state.add(advisory)
    return state


def test_rates_are_between_the_last_two_reports_or_else_since_the_start():
    first, second, restarted = (
        status(0, up=100, ms=500, rx=0),
        status(90, up=190, ms=1400, rx=9),
        status(180, up=10, ms=20),
    )
    assert after(first).hosts["0A000001"].rates == {"messages_sent": 5, "retransmitted": 0}
    assert after(first, second).hosts["0A000001"].rates == {"messages_sent": 10, "retransmitted": 0.1}
    host = after(first, second, restarted).hosts["0A000001"]
    assert (host.address, host.totals, host.rates) == (
        "10.0.0.1",
        {"messages_sent": 20},
        {"messages_sent": 2},
    )


def test_listeners_come_and_go():
    joined = [session_advisory("START", "0A000001.1", "pricer")]
    joined += [listen_advisory("START", "0A000001.1", pattern, 1) for pattern in ("A.>", "B.*", "C")]
    stops = [listen_advisory("STOP", "0A000001.1", "A.>", 1), listen_advisory("STOP", "0A000001.1", "C", 0)]
    client = after(*joined, *stops).clients["0A000001.1"]
    assert (client.user, list(client.patterns)) == ("pricer", ["A.>", "B.*"])
    for name in ("UNREACHABLE.TRANSPORT.0A000001.1", "HOST.STOP.0A000001", "RVD.CONNECTED"):
        state = after(*joined, write_advisory(name))
        assert (state.clients, state.held) == ({}, 0)
    assert after(*joined, session_advisory("STOP", "0A000001.1", "")).clients == {}


def test_listens_past_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(network, "MAX_LISTENS", 3)
    state = after(*(listen_advisory("START", "s", f"A.{n}", 1) for n in range(5)))
    assert (len(state.clients["s"].patterns), state.left_out) == (2, 3)


def test_listening_to_a_subject_named_like_a_loss_is_no_loss():
    assert after(listen_advisory("START", "s", "DATALOSS", 1)).losses == []
