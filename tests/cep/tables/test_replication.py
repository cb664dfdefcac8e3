"""A leader and a follower, with a network between them that loses, delays and repeats."""

import heapq
from itertools import count
from random import Random

import msgspec
import pytest

from cep.columns import Rows
from cep.row_batches import decode_rows, encode_rows
from cep.tables.copy import Copy
from cep.tables.follower import Follower, FollowerSettings
from cep.tables.layout import Layout
from cep.tables.protocol import Changes, Checked, read_said
from cep.tables.server import Server
from cep.tables.view import TableView
from tests.support.areas.rows import schema_of

LAYOUT = Layout(schema_of(id="long", side="string", price="float"), ("id", "side"))


def random_writes(random, keys=40):
    rows = [
        (random.randrange(keys), random.choice("ab"), random.choice([None, 1.0, 2.5, -7.0]))
        for _ in range(random.randrange(8))
    ]
    return rows, [index for index in range(len(rows)) if random.random() < 0.3]


def rows_of(copy):
    return {row[:2]: row for row in copy.decoded(copy.rows.values())}


@pytest.mark.parametrize("seed", range(60))
def test_follower_converges(seed):
    random, order, model, in_flight = Random(seed), count(), {}, []
    loss, leader = random.choice([0, 0.1, 0.4]), Copy(LAYOUT)
    server, follower = (
        Server(leader, "first"),
        Follower(0, FollowerSettings(random.randrange(1, 20), 1, 0.25), "f"),
    )

    def send(said):
        for _ in range(random.choice([1, 1, 2, 3])):
            if random.random() >= loss:
                heapq.heappush(
                    in_flight,
                    (now + random.choice([0, 0, 0.1, 3]), next(order), msgspec.msgpack.encode(said)),
                )

    for step in range(6000):
        now = step / 20
        if step < 600:
            rows, deletions = random_writes(random)
            for index, row in enumerate(rows):
                model.pop(row[:2], None) if index in deletions else model.update({row[:2]: row})
            leader.commit(staged := leader.stage(rows, deletions))
            send(Changes(rows=encode_rows(LAYOUT.delta_columns, Rows([], staged.deltas))))
            if random.random() < 0.01:
                server = Server(leader, f"leader-{step}")
            if random.random() < 0.01 and follower.copy:
                follower.copy.load([(1000 + step, "stray", None)])
        elif rows_of(follower.copy or Copy(LAYOUT)) == model and follower.copy.number == leader.number:
            break
        if request := follower.request(now):
            send(request)
        while in_flight and in_flight[0][0] <= now:
            said = read_said(heapq.heappop(in_flight)[2])
            if isinstance(said, Changes):
                follower.on_changes(decode_rows(said.rows, LAYOUT.delta_columns).rows)
            elif isinstance(said, Checked):
                follower.on_reply(said, now)
            else:
                send(server.answer(said, "", now))
            follower.catch_up()
    assert rows_of(follower.copy) == rows_of(leader) == model
    assert follower.copy.checksum == leader.checksum


def test_deltas_are_numbered_and_have_the_old_and_the_new_row():
    copy = Copy(LAYOUT, 3)
    rows = [(1, "a", 1.0), (1, "a", 1.0), (1, "a", 2.0), (2, "a", 9.0), (1, "a", 5.0)]
    staged = copy.stage(rows, [3, 4])
    assert staged.deltas == [
        ("insert", 3, 1, 1, "a", 1.0, None, None, None),
        ("update", 3, 2, 1, "a", 2.0, 1, "a", 1.0),
        ("delete", 3, 3, 1, "a", None, 1, "a", 2.0),
    ]
    assert (staged.checksum, copy.number) == (0, 0)


def test_view_that_follows_changes_equals_a_fresh_one():
    random, leader, copy = Random(1), Copy(LAYOUT), Copy(LAYOUT)
    view = TableView(LAYOUT, "price", "side = 'a' OR price > 0")
    for _ in range(300):
        leader.commit(staged := leader.stage(*random_writes(random)))
        changed = copy.follow(staged.deltas)
        view.change(*(copy.decoded([pair[at] for pair in changed if pair[at]]) for at in (0, 1)))
    kept = [row for row in rows_of(leader).values() if row[1] == "a" or (row[2] or 0) > 0]
    expected = [row[:2] for row in sorted(kept, key=lambda row: (row[2] is None, row[2] or 0, row[:2]))]
    assert view.window(0, 1000) == expected
    assert view.window(3, 5, descending=True) == expected[::-1][3:8]
