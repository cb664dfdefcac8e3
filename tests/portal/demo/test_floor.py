import json
from random import Random
from statistics import mean

from bus.codecs import detect
from bus.times import SECOND_US
from portal.demo.floor import TradingFloor


def run(seconds):
    floor = TradingFloor(Random(1), 0)
    return [floor.advance(second * SECOND_US) for second in range(seconds)]


def test_floor_sends_typed_quotes_and_json_and_answers_its_requests():
    seconds = run(20)
    messages = [message for second in seconds for message in second]
    assert {(message.subject.split(".")[1], detect(message.payload)) for message in messages} == {
        ("quotes", "rendezvous"),
        *((area, "json") for area in ("orders", "requests", "calls", "demo")),
    }
    asked = {message.reply for second in seconds[:15] for message in second if message.reply}
    assert asked <= {message.subject for message in messages}


def test_one_service_has_a_slow_spell():
    def mean_duration(seconds):
        calls = (message for second in seconds for message in second if message.subject == "demo.calls.risk")
        return mean(json.loads(message.payload)["duration_us"] for message in calls)

    seconds = run(100)
    assert mean_duration(seconds[:30]) < 100_000 < 400_000 < mean_duration(seconds[32:55])
    assert mean_duration(seconds[60:]) < 100_000
