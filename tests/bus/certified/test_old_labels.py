"""What was certified once is sent anew as an ordinary message."""

import pytest

from bus.certified.frames import Confirm, Data, Goodbye, Labels, Reason
from bus.certified.old_labels import without_label
from bus.certified.settings import LABEL
from bus.codecs import decode, encode, values
from bus.control import ControlFilter
from bus.fields import Field, FieldType
from bus.message import Message
from bus.programs.definition import Template
from bus.transports import KINDS
from bus.transports.base import RefusedError

LABELLING = [KINDS[name] for name in ("nats", "mqtt", "local", "rendezvous")]
ORDER = Message("orders", encode([Field("n", FieldType.I32, 1)], "rendezvous"))
FIRST = Data("shop", "1", 1, {"books": 0})


@pytest.mark.parametrize("source", LABELLING, ids=lambda kind: kind.name)
@pytest.mark.parametrize("target", LABELLING, ids=lambda kind: kind.name)
def test_every_way_out_takes_the_label_off(source, target):
    recorded, control = Labels(source).put(ORDER, FIRST), ControlFilter(target.syntax, source=source.syntax)
    sent = [control.admit(recorded), control.admit_named(recorded), *control.admit_all([recorded])]
    sent += [*control.sift([recorded]), *control.sift([recorded], are_named=True)]
    assert sent == [ORDER] * 5
    assert Template.of(recorded) == Template.of(ORDER)


def test_label_goes_wherever_an_edit_has_put_it():
    fields = decode(Labels(KINDS["rendezvous"]).put(ORDER, FIRST).payload).fields
    for payload in (encode(fields, "json"), encode(fields[::-1], "rendezvous")):
        assert values(without_label(Message("a", payload)).payload) == {"n": 1}
    assert without_label(Message("a", headers=((LABEL.lower(), "[]"), ("k", "v")))).headers == (("k", "v"),)


def test_brokers_id_goes_only_where_it_served_as_the_label():
    foreign = Message("a", b'{"note": "Busboard-CM1"}', headers=(("Nats-Msg-Id", "7"),))
    assert without_label(foreign) is foreign
    assert without_label(Message("a", headers=(*foreign.headers, (LABEL, "Nats-Msg-Id")))).headers == ()


@pytest.mark.parametrize("kind", LABELLING, ids=lambda kind: kind.name)
def test_frames_are_not_sent_even_when_they_are_chosen(kind):
    labels = Labels(kind)
    frames = [
        labels.put(Message(""), Goodbye("books"), labels.everyone),
        labels.put(Message(""), Confirm("books", "1", 9, 9, Reason.PROGRESS), labels.subject_of("shop")),
        labels.put(ORDER, Data("shop", "1", 1, {"books": 0}, "orders"), labels.subject_of("books")),
    ]
    control = ControlFilter(kind.syntax, [each.subject for each in frames])
    assert (control.admit_all([*frames, ORDER]), control.left_out) == ([ORDER], 3)
    for frame in frames:
        with pytest.raises(RefusedError, match="never sent again"):
            list(control.sift([frame], are_named=True))
