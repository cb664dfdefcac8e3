"""The protocol's two halves, over a network that loses, repeats and reorders, with restarts of both."""

import copy
from random import Random

import pytest

from bus.certified.frames import Confirm, Data, Poll
from bus.certified.receiver import Receiver, key_of
from bus.certified.sender import WINDOW, Sender
from bus.subjects import DOTTED
from bus.times import SECOND_US

PATTERNS = {"all": ["n.>"], "odd": ["n.1"]}


@pytest.mark.parametrize("seed", range(25))
def test_every_listener_gets_everything_once_and_in_order(seed):
    random, sender = Random(seed), Sender("s", "id", DOTTED)
    for name, patterns in PATTERNS.items():
        sender.register(name, patterns)
    receivers, got = {name: Receiver(name, {}) for name in PATTERNS}, {name: [] for name in PATTERNS}
    network, batches, stored = [], [], copy.deepcopy(sender.registrations)

    def post(to, frame):
        network.extend(
            (now + random.randrange(3 * SECOND_US // 10), to, frame)
            for _ in range(random.choice((0, 1, 1, 1, 2)))
        )

    for now in range(0, 600 * SECOND_US, SECOND_US // 10):
        if (first := sender.next_sequence) <= 120:
            labels, owed = sender.label([f"n.{n % 2}" for n in range(first, first + 4)], now)
            batches.append((first + 3, now, owed))
            for label in labels:
                for name in label.previous:
                    post(name, label)
        elif sender.first_owed == first:
            break
        if random.random() < 0.2:
            stored = copy.deepcopy(sender.registrations)
        if random.random() < 0.03:
            sender = Sender("s", "id", DOTTED, sender.next_sequence)
            sender.restore(copy.deepcopy(stored), batches, now)
        if random.random() < 0.03:
            name = random.choice(list(PATTERNS))
            receivers[name] = Receiver(name, receivers[name].done)
        arrived, network = (
            sorted((each for each in network if each[0] <= now), key=lambda each: each[0]),
            [each for each in network if each[0] > now],
        )
        for _, to, frame in arrived:
            if isinstance(frame, Confirm):
                sender.on_confirm(frame, now)
            elif isinstance(frame, Poll):
                receivers[to].on_poll(frame)
            elif receivers[to].accepts(frame, key_of(frame)):
                got[to].append(frame.sequence)
                receivers[to].finish({key_of(frame): frame.sequence})
        for receiver in receivers.values():
            for to, confirm in receiver.confirmations(now):
                post(to, confirm)
        for to, frame in [*((name, Poll("s", "id")) for name in sender.polls(now)), *sender.resends()]:
            post(to, frame)
    assert got == {"all": list(range(1, 121)), "odd": list(range(1, 121, 2))}
    assert sender.first_owed == 121


def test_time_limit_and_a_listener_that_wants_nothing_old_count_as_failed():
    sender = Sender("s", "id", DOTTED, time_limit_us=10 * SECOND_US)
    sender.register("a")
    for second in (0, 8, 20):
        sender.label(["x"], second * SECOND_US)
    sender.polls(11 * SECOND_US)
    assert [(each.failed, each.unconfirmed, each.oldest_us) for each in sender.status(0)] == [
        (1, 2, 8 * SECOND_US)
    ]
    late = Receiver("a", {}, wants_from_us=15 * SECOND_US)
    late.on_poll(Poll("s", "id"))
    sender.on_confirm(late.confirmations(21 * SECOND_US)[0][1], 21 * SECOND_US)
    assert sender.resends() == [("a", Data("s", "id", 3, {"a": 0}))]


def test_slow_listener_holds_the_sender_up_and_an_absent_one_does_not():
    sender = Sender("s", "id", DOTTED)
    sender.register("a", ["x"], now_us=SECOND_US)
    sender.label(["x"] * WINDOW, SECOND_US)
    assert (sender.must_wait(2 * SECOND_US), sender.must_wait(60 * SECOND_US)) == (True, False)
