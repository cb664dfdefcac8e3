"""The column type that a field's samples suggest."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from bus.fields import NUMBER_TYPES, FieldType
from bus.text.times import read_timestamp
from bus.times import SECOND_US, epoch_us
from cep.adapters.proposal.names import words_of
from cep.adapters.proposal.samples import Sample
from cep.adapters.rendezvous_types import NATURAL_COLUMNS
from cep.coercion import LONG_RANGE
from cep.columns import ColumnType
from cep.expressions.values import as_number

# Each column also takes the values of the types beside it.
_WIDER = {ColumnType.LONG: {ColumnType.INTEGER}, ColumnType.FLOAT: {ColumnType.INTEGER, ColumnType.LONG}}
# Not 007, +4930123 or 12E4.
_QUANTITY = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,3})?|[eE][+-][0-9]{1,3})?")
# What senders put where they have no value.
_PLACEHOLDERS = {"", "-", "n/a", "na", "nan", "null", "none", "unknown", "unavailable"}
_ID_WORDS = {
    *("id", "uid", "code", "zip", "postcode", "phone", "msisdn", "serial", "sn", "sku", "ean", "gtin"),
    *("barcode", "imei", "imsi", "iccid", "account", "version"),
}
_COUNT_WORDS = {
    *("count", "total", "bytes", "size", "seq", "sequence", "offset"),
    *("duration", "elapsed", "latency", "uptime"),
}
_TIME_WORDS = {
    *("at", "t", "ts", "tst", "dt", "time", "timestamp", "stamp", "date", "datetime", "epoch", "unix", "utc"),
    *("when", "created", "updated", "modified", "sent", "received", "seen", "since", "until"),
    *("start", "started", "end", "ended", "expires", "expiry", "exp", "iat"),
}
_UNITS_US = {"ns": 0.001, "nanos": 0.001, "us": 1, "micros": 1, "ms": 1000, "millis": 1000}
# Whatever its name, a number this near to its arrival is a time.
_NEAR_US = 400 * 24 * 3600 * SECOND_US


def proposed_type(samples: Sequence[Sample]) -> tuple[ColumnType, Sample | None]:
    """With an example. The samples are of one field, and none is NULL."""
    if not samples:
        return ColumnType.STRING, None
    samples = [each for each in samples if not _is_placeholder(each)] or samples
    words = words_of(str(samples[0].path[-1]))
    if _are_times(samples, words):
        return ColumnType.TIMESTAMP, samples[0]
    texts = [each.field.value for each in samples if each.field.type is FieldType.STRING]
    has_codes = any(as_number(text) is not None and not _is_quantity(text) for text in texts)
    is_id = has_codes or bool(_ID_WORDS.intersection(words[-1:]))
    kinds = [_type_of(each, is_id) for each in samples]
    counts = Counter(kinds)

    def values_taken(column_type: ColumnType) -> int:
        if column_type is ColumnType.STRING:
            return len(samples) if has_codes or samples[0].is_xml else max(len(texts), counts[column_type])
        return counts[column_type] + sum(counts[narrower] for narrower in _WIDER.get(column_type, ()))

    chosen = max(counts, key=values_taken)
    return chosen, samples[kinds.index(chosen)]


def _is_placeholder(sample: Sample) -> bool:
    return sample.field.type is FieldType.STRING and sample.field.value.strip().lower() in _PLACEHOLDERS


def _is_quantity(text: str) -> bool:
    """Whether a numeric column keeps all that it says."""
    if not _QUANTITY.fullmatch(text := text.strip()):
        return False
    number = as_number(text)
    return number in LONG_RANGE if type(number) is int else Decimal(repr(number)) == Decimal(text)


def _type_of(sample: Sample, is_id: bool) -> ColumnType:
    kind, value = sample.field.type, sample.field.value
    if kind is FieldType.STRING and read_timestamp(value):
        return ColumnType.TIMESTAMP
    if kind is FieldType.STRING and not is_id and _is_quantity(value):
        return ColumnType.LONG if type(as_number(value)) is int else ColumnType.FLOAT
    if (
        kind in (FieldType.U64, FieldType.BIGINT)
        and value not in LONG_RANGE
        and "rendezvous" not in sample.format
    ):
        return ColumnType.FLOAT
    return NATURAL_COLUMNS[kind]


def _are_times(samples: Sequence[Sample], words: list[str]) -> bool:
    """Whether they count from 1970. Ids and counters can be of the same size, so the name has a say."""
    if (_ID_WORDS | _COUNT_WORDS).intersection(words[-1:]):
        return False
    is_named = bool(_TIME_WORDS.intersection(words)) and not _COUNT_WORDS.intersection(words)
    unit_us, found = _UNITS_US.get(words[-1]) if words else None, False
    for _, field, _, arrival_us in samples:
        is_text = field.type is FieldType.STRING
        if field.value == 0 or (is_text and read_timestamp(field.value)):
            continue
        number = field.value if is_text or field.type in NUMBER_TYPES else None
        if number is None or not (time_us := epoch_us(number)):
            return False
        is_of_its_unit = not unit_us or 0.5 < float(number) * unit_us / time_us < 2
        if not (is_of_its_unit and (is_named or abs(time_us - arrival_us) < _NEAR_US)):
            return False
        found = True
    return found
