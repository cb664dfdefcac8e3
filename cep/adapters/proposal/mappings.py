"""Proposes a stream's columns, and how its adapter fills them, from sample messages."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import zip_longest
from typing import NamedTuple

from bus.codecs import UNBOUND, Decoder, sparkplug
from bus.codecs.embedded import Unfolder
from bus.fields import NAMELESS, FieldPath, FieldType, children
from bus.message import Message
from bus.subjects import Syntax
from bus.text.times import read_iso
from bus.times import to_datetime
from cep.adapters.errors import SettingError
from cep.adapters.misfits import misfit_text
from cep.adapters.proposal.names import column_names
from cep.adapters.proposal.samples import Sample, samples_in, samples_of
from cep.adapters.proposal.types import proposed_type
from cep.adapters.rendezvous_types import ACCEPTED, NATURAL_COLUMNS
from cep.adapters.sources import MESSAGE, item_names, read_each
from cep.adapters.zones import distance_text, offset_from_arrival, offset_name, read_zone
from cep.columns import ColumnType
from cep.expressions.paths import path_text

MAX_PROPOSED_COLUMNS = 100
_SAMPLED_ITEMS = 50
_MOST_LEFT_OUT = 20

_Fields = dict[FieldPath, list[Sample]]


class ProposedColumn(NamedTuple):
    name: str
    type: ColumnType
    source: str  # empty if the name alone finds the field
    example: str


class LeftOut(NamedTuple):
    field: str
    reason: str


class ProposedMapping(NamedTuple):
    columns: list[ProposedColumn]
    each: str
    # All that `each` could be.
    arrays: list[str]
    time_zone: str
    zone_reason: str
    left_out: list[LeftOut]


class _Candidate(NamedTuple):
    named_after: FieldPath
    source: str
    samples: list[Sample]


def propose_mapping(
    messages: Sequence[Message],
    syntax: Syntax,
    pattern: str,
    decoder: Decoder = UNBOUND,
    *,
    each: str | None = None,
    own_zone: str = "",
) -> ProposedMapping:
    """Without `each`, it chooses. `own_zone` is proposed by name if the times are in it."""
    sampled = [samples_of(message, decoder) for message in messages]
    fields = _by_path([sample for samples in sampled for sample in samples or ()])
    arrays = {
        path: found for path, samples in fields.items() if (found := [one for one in samples if one.is_array])
    }
    array = _main_array(arrays, len(messages)) if each is None else read_each(each)
    too_large = sampled.count(None)
    left_out = [LeftOut("", f"{too_large:,} of the payloads, as too large to read")] if too_large else []
    candidates = []
    for candidate in _candidates(fields, array):
        if reason := _reason_to_leave_out(candidate, array):
            left_out.append(LeftOut(candidate.source, reason))
        else:
            candidates.append(candidate)
    parts = list(_subject_parts(messages, syntax, pattern))[:MAX_PROPOSED_COLUMNS]
    room = MAX_PROPOSED_COLUMNS - len(parts)
    left_out += [
        LeftOut(one.source, f"past the first {MAX_PROPOSED_COLUMNS} columns") for one in candidates[room:]
    ]
    if len(left_out) > _MOST_LEFT_OUT:
        left_out[_MOST_LEFT_OUT:] = [LeftOut("", f"{len(left_out) - _MOST_LEFT_OUT:,} more fields")]
    del candidates[room:]
    names = column_names([*(one.named_after for one in candidates), *((part.name,) for part in parts)])
    columns = list(map(_column, names, candidates))
    zone = _zone([(column, one.samples) for column, one in zip(columns, candidates, strict=True)], own_zone)
    parts = [part._replace(name=name) for part, name in zip(parts, names[len(columns) :], strict=True)]
    return ProposedMapping(
        [*parts, *columns], path_text(array), list(map(path_text, arrays)), *zone, left_out
    )


def _by_path(samples: Sequence[Sample]) -> _Fields:
    fields: _Fields = defaultdict(list)
    for sample in samples:
        fields[sample.path].append(sample)
    return fields


def _main_array(arrays: _Fields, message_count: int) -> FieldPath:
    """Of those that most messages have: the one with the most objects, or the payload itself."""
    items: Counter[FieldPath] = Counter()
    for path, samples in arrays.items():
        is_usual = 2 * len(samples) >= message_count or samples[0].is_xml
        # Sparkplug's records only repeat its metrics.
        if is_usual and not samples[0].format.endswith(sparkplug.FORMAT):
            items[path] = sum(
                item.type is FieldType.MSG or (one.field.name is None and path == (NAMELESS,))
                for one in samples
                for item in children(one.field)
            )
    return max(+items, key=items.__getitem__, default=())


def _candidates(fields: _Fields, array: FieldPath) -> Iterator[_Candidate]:
    inside = _by_path(list(_item_samples(fields, array))) if array else {}
    hidden = {path[0] for path in inside}
    if any(sample.field.name is None for samples in inside.values() for sample in samples):
        hidden |= item_names(array)
    for path, samples in fields.items():
        if not (array and path[: len(array)] == array):
            is_hidden = path[0] in hidden
            named_after = ("message", *path) if is_hidden else path
            yield _Candidate(named_after, f"{MESSAGE}." * is_hidden + path_text(path), samples)
    for path, samples in inside.items():
        yield _Candidate(path, path_text(path), samples)


def _item_samples(fields: _Fields, array: FieldPath) -> Iterator[Sample]:
    for path, samples in fields.items():
        for sample in samples if path[: len(array)] == array else ():
            if path != array:  # an array of one, as XML and Rendezvous write it
                yield sample._replace(path=path[len(array) :])
            elif sample.is_array:
                unfolder = Unfolder()
                for item in children(sample.field)[:_SAMPLED_ITEMS]:
                    own = sample._replace(path=() if item.type is FieldType.MSG else (NAMELESS,), field=item)
                    # Such as [time, value].
                    places = enumerate(children(item)[:MAX_PROPOSED_COLUMNS]) if own.is_array else ()
                    for one in [own._replace(path=(NAMELESS, at), field=field) for at, field in places] or [
                        own
                    ]:
                        yield from samples_in(one, unfolder)


def _reason_to_leave_out(candidate: _Candidate, array: FieldPath) -> str:
    kinds = {sample.field.type for sample in candidate.samples}
    if any(sample.is_array for sample in candidate.samples):
        other = f"; the rows are those of {path_text(array)}" if array else ""
        return f"an array{other}. A column can take one item, such as {candidate.source}[0]"
    if not kinds <= {*NATURAL_COLUMNS, FieldType.NULL}:
        return f"no column holds a value of type {min(kinds - {*NATURAL_COLUMNS, FieldType.NULL})}"
    return ""


def _column(name: str, candidate: _Candidate) -> ProposedColumn:
    samples = [
        one
        for one in candidate.samples
        if one.field.type is not FieldType.NULL and not (one.is_xml and one.field.value == "")
    ]
    column_type, example = proposed_type(samples)
    source = candidate.source
    if any(_needs_cast(sample, column_type) for sample in samples):
        source = f"CAST({source} AS {column_type.name})"
    return ProposedColumn(
        name,
        column_type,
        "" if source == path_text([name]) else source,
        misfit_text(example.field) if example else "",
    )


def _needs_cast(sample: Sample, column_type: ColumnType) -> bool:
    if sample.format.endswith("rendezvous"):
        return sample.field.type not in ACCEPTED[column_type]
    return column_type is ColumnType.STRING and not (sample.is_xml or isinstance(sample.field.value, str))


def _subject_parts(messages: Sequence[Message], syntax: Syntax, pattern: str) -> Iterator[ProposedColumn]:
    """Those that vary among the samples, or that the pattern leaves open."""
    subjects = [syntax.split(subject) for subject in dict.fromkeys(message.subject for message in messages)]
    wanted = syntax.split(pattern)
    for number, parts in enumerate(zip_longest(*subjects, fillvalue=""), 1):
        if len(set(parts)) > 1 or wanted[number - 1 : number] == [syntax.one]:
            source = f"SPLIT_PART($subject, '{syntax.separator}', {number})"
            yield ProposedColumn(
                f"subject_{number}", ColumnType.STRING, source, next(filter(None, parts), "")
            )


def _zone(columns: Sequence[tuple[ProposedColumn, list[Sample]]], own_zone: str) -> tuple[str, str]:
    """Where one column's times agree with their arrival, another's distance is no zone's."""
    found = []
    for column, samples in columns:
        texts = [one for one in samples if one.field.type is FieldType.STRING and ":" in one.field.value]
        times = [
            (moment, one.arrival_us)
            for one in (texts if column.type is ColumnType.TIMESTAMP else ())
            if (moment := read_iso(one.field.value)) and not moment.tzinfo
        ]
        if (minutes := offset_from_arrival(times)) is not None:
            found.append((minutes, column.name, times[0][1]))
    if not found or any(minutes == 0 for minutes, _, _ in found):
        return "", ""
    minutes, name, arrival_us = found[0]
    reason = f"{name} has no offset, and is {distance_text(minutes)}."
    with suppress(SettingError):
        zone = read_zone(own_zone)
        if zone and to_datetime(arrival_us).astimezone(zone).utcoffset() == timedelta(minutes=minutes):
            return own_zone, reason
    return offset_name(minutes), f"{reason} If the clocks change there, choose the zone by its name."
