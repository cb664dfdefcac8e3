"""Reading 2 fields of a 50-field Rendezvous message, against decoding it whole."""

import timeit

from bus.codecs import decode, encode, values
from bus.fields import Field, FieldType

_KINDS = [
    (FieldType.I32, 1200),
    (FieldType.F64, 101.25),
    (FieldType.STRING, "XLON-ORDER-0042"),
    (FieldType.U64, 2**60),
    (FieldType.BOOL, True),
]
_CALLS = 2000


def _rate(read):
    return _CALLS / min(timeit.repeat(read, number=_CALLS, repeat=5))


def two_of_fifty(bench):
    fields = [Field(f"field{number:02}", *_KINDS[number % len(_KINDS)]) for number in range(50)]
    payload = encode(fields, "rendezvous")
    assert decode(payload).fields == fields
    whole = _rate(lambda: decode(payload))
    bench.show(f"decoding all 50 fields ({len(payload)} bytes)", whole, "messages/s")
    # The reader steps over every field before the last that it wants.
    for place, wanted in (("first", fields[:2]), ("last", fields[-2:])):
        names = frozenset(field.name for field in wanted)
        assert values(payload, names) == {field.name: field.value for field in wanted}
        rate = _rate(lambda names=names: values(payload, names))
        bench.show(f"reading the {place} 2 fields", rate, "messages/s")
        bench.check(f"the {place} 2 fields against all 50", rate / whole, "times", at_least=2)
