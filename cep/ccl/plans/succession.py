"""What a changed statement takes over from the one before it.

The two plans alone decide what is kept. `carry` moves that, and `losses` counts the rest, so the two cannot disagree.
Kept state gives the results that the new statement would give had it run all along. Where it would by now have kept
more, as with a longer window, a remark says so.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from bus.times import to_datetime
from cep.ccl.language.syntax import Keep, OutputEvery, OutputFirst
from cep.ccl.plans.aggregates import aggregate_type
from cep.ccl.plans.fields import Field
from cep.ccl.plans.implication import implies
from cep.ccl.plans.planner import Outline, Plan
from cep.ccl.plans.translation import Mover, Survivors, Translation, column_origins, conversion, row_mover
from cep.ccl.runtime.contents import Contents, Group, Key, PartialMatch, Place, Waiting
from cep.columns import Row
from cep.conversions import is_kept, keeps_values
from cep.expressions.tree import Call, Node

_KEEP, _WHERE, _GROUP_BY, _FROM = (f"{clause} is another" for clause in ("KEEP", "WHERE", "GROUP BY", "FROM"))


class Lost(NamedTuple):
    text: str
    amount: int


class _Risk(NamedTuple):
    noun: str
    text: str  # with {} for the amount and the noun
    count: Callable[[Contents], int]


class Succession:
    """Without a new plan, all is lost."""

    def __init__(self, old: Plan, new: Plan | None, survivors: Survivors) -> None:
        self._old_plan, self._new_plan = old, new or old
        self._old, self._new, self._is_gone = old.outline, self._new_plan.outline, new is None
        self._survivors = survivors if new else {}
        self._terms = Translation(self._old, self._new, self._survivors)
        self._key = self._terms.keys(self._old.selection.keys, self._new.selection.keys) if new else None
        self._risks: list[_Risk] = []
        self.remarks: list[str] = []
        # By old source: how the keys of its window's partitions move.
        self._windows: dict[int, Mover | None] = {}
        for source in filter(self._old.keeps_rows, range(len(self._old.sources))):
            self._decide_window(source)
        filled = {self._terms.sources[source] for source in self._windows}
        # These must be read anew: they are new to it, or it kept too little of them.
        self.tables = {
            source.stream
            for number, source in enumerate(self._new.sources)
            if source.is_table and self._new.keeps_rows(number) and number not in filled
        }
        self._keeps_matches = self._decide_matches()
        self._keeps_groups = self._decide_groups()
        self._aggregates = dict(self._decide_aggregates()) if self._keeps_groups else {}
        self._keeps_output = self._decide_output()
        self._decide_inputs()

    @property
    def risks(self) -> int:
        """How many kinds of state it does not keep. With none, `losses` need not be asked."""
        return len(self._risks)

    def losses(self, contents: Contents) -> Iterator[Lost]:
        for noun, text, count in self._risks:
            if amount := count(contents):
                plural = noun + ("es" if noun.endswith("ch") else "s")
                yield Lost(text.replace("{}", f"{amount:,} {noun if amount == 1 else plural}", 1), amount)

    def _risk(self, noun: str, text: str, reason: str, count: Callable[[Contents], int]) -> None:
        self._risks.append(_Risk(noun, text if self._is_gone else f"{text}, because {reason}", count))

    def _decide_window(self, source: int) -> None:
        bound = self._old.sources[source]
        if reason := self._window_refusal(source):
            if not bound.is_table:
                text = f"{{}} in its window on {bound.stream}"
                self._risk("row", text, reason, lambda held: len(_rows(held, source)))
            return
        now = self._terms.sources[source]
        self._windows[source] = self._terms.keys(self._old.partitions[source], self._new.partitions[now])
        before, after = bound.keep, self._new.sources[now].keep
        assert before
        is_alike = after and after.counts_rows == before.counts_rows and after.tumbles >= before.tumbles
        if not (after and is_alike and after.size <= before.size):
            self.remarks.append(f"its window on {bound.stream} keeps its rows, and grows from there")
        if not self._is_narrower(source):
            self.remarks.append(
                f"its window on {bound.stream} lacks the rows that WHERE has rejected until now"
            )
        if self._gains_time(source) and (before.counts_rows or before.tumbles):
            self.remarks.append(f"the rows now in its window on {bound.stream} have NULL for their time")
        read = {(each.source, each.index) for each in _fields(self._new)}
        for index, (at, column) in enumerate(
            zip(self._terms.origins[source], self._new.sources[now].columns, strict=True)
        ):
            if (
                at is not None
                and (now, index) in read
                and not keeps_values(bound.columns[at].type, column.type)
            ):
                fits = partial(is_kept, old=bound.columns[at].type, new=column.type)
                text = f"{{}} of {column.name} in its window on {bound.stream}"
                count = partial(_misfits, source, at, fits)
                self._risk("value", text, f"its type is now {column.type}", count)

    def _gains_time(self, source: int) -> bool:
        return (
            self._new.sources[self._terms.sources[source]].has_time and not self._old.sources[source].has_time
        )

    def _is_narrower(self, source: int) -> bool:
        old_filter = self._terms.nodes(self._old.filter_of(source))
        return implies(self._new.filter_of(self._terms.sources[source]), old_filter)

    def _window_refusal(self, source: int) -> str:
        old, new, now = self._old, self._new, self._terms.sources.get(source)
        if now is None or new.pattern:
            return _FROM
        before, after = old.sources[source].keep, new.sources[now].keep
        assert before
        if not new.keeps_rows(now):
            if new.is_join or not new.selection.is_aggregated:
                return "it no longer keeps rows"
            if after and (after.counts_rows or before.counts_rows):
                return _KEEP
        elif after and after.counts_rows:
            if before.counts_rows:
                if not self._terms.keys(old.partitions[source], new.partitions[now]):
                    return "it counts rows for other keys"
                if after.tumbles and (not before.tumbles or after.size != before.size):
                    return _KEEP
            elif after.tumbles or old.filter_of(source):  # the rejected rows would have taken places
                return _KEEP
        elif before.counts_rows:
            return "a window that counts rows does not know their times"
        if before.tumbles and not before.counts_rows and not _spans(after, before):
            return _KEEP
        # The rows that are kept still give true matches in a join, but would give false totals.
        needs_all = new.retracts or not new.is_join or new.sources[now].is_table
        return (
            "WHERE now accepts rows that it did not keep"
            if needs_all and not self._is_narrower(source)
            else ""
        )

    def _is_same_pattern(self) -> bool:
        before, after = self._old.pattern, self._new.pattern
        if not (before and after and self._terms.is_whole):
            return False
        return (
            list(map(self._terms.sources.get, before.order)) == after.order
            and [step.is_absent for step in before.steps] == [step.is_absent for step in after.steps]
            and {frozenset(self._terms.nodes(pair)) for pair in before.equalities}
            == set(map(frozenset, after.equalities))
        )

    def _decide_matches(self) -> bool:
        before, after = self._old.pattern, self._new.pattern
        if not before:
            return False
        if not (after and self._is_same_pattern()):
            reason = "the pattern is another"
        elif after.interval_us < before.interval_us and len(after.offsets) > 1 and after.steps[-1].is_absent:
            reason = "their later rows may have come after the shorter interval"
        else:
            if after.interval_us > before.interval_us or not implies(
                self._new.where, self._terms.nodes(self._old.where)
            ):
                self.remarks.append("its pending matches go on, and it begins none for earlier rows")
            if any(map(self._gains_time, before.order)):
                self.remarks.append("the rows of its pending matches have NULL for their time")
            return True
        self._risk("pending match", "{}", reason, lambda held: len(held.matches))
        return False

    def _decide_groups(self) -> bool:
        if not self._old.selection.is_aggregated or self._old.retracts:
            return False
        if reason := self._groups_refusal():
            text = "the running totals of {}"
            self._risk("group", text, reason, lambda held: len(held.groups.keys() | held.counts))
        return not reason

    def _groups_refusal(self) -> str:
        old, new, terms = self._old, self._new, self._terms
        if not new.selection.is_aggregated:
            return "it no longer aggregates"
        if not terms.is_whole or bool(old.pattern) != bool(new.pattern):
            return _FROM
        if not self._key:
            return _GROUP_BY
        if set(terms.nodes(old.where)) != set(new.where):
            return _WHERE
        if old.pattern and new.pattern:
            timings = {(each.interval_us, each.is_once) for each in (old.pattern, new.pattern)}
            return "" if self._is_same_pattern() and len(timings) == 1 else "the pattern is another"
        for was, now in terms.sources.items():
            before, after = old.sources[was].keep, new.sources[now].keep
            if (before and replace(before, per=())) == (after and replace(after, per=())):
                if before and before.counts_rows and not terms.keys(old.partitions[was], new.partitions[now]):
                    return _KEEP
            elif old.is_join or not before or before.counts_rows or not _spans(after, before):
                return _KEEP
            else:
                self.remarks.append("its totals go on from those of the present period")
        return ""

    def _decide_aggregates(self) -> Iterator[tuple[int, tuple[int, Callable[[Any], Any] | None]]]:
        """For each new aggregate that goes on from an old one: that one's number, and how its state converts."""
        old, new = self._old.selection.aggregates, self._new.selection.aggregates
        states = {call: _state_of(self._terms.node(call)) for call in old}
        for call, number in new.items():
            if before := next((each for each in old if states[each] == _state_of(call)), None):
                is_value = call.name in ("MIN", "MAX", "LAST")
                convert = conversion(aggregate_type(before), aggregate_type(call)) if is_value else None
                yield number, (old[before], convert)
            else:
                self.remarks.append(f"{_written(self._new, call)} covers only the rows from now on")
        for call in old:
            # The next row of its group brings LAST back.
            if call.name != "LAST" and states[call] not in map(_state_of, new):
                text, reason = f"the running {_written(self._old, call)} of {{}}", "it is no longer computed"
                self._risk("group", text, reason, lambda held: len(held.groups))

    @property
    def _has_same_groups(self) -> bool:
        """Whether the new groups are the old ones going on."""
        tables = (each.is_table for each in self._old.sources)
        is_refilled = all(is_table or source in self._windows for source, is_table in enumerate(tables))
        is_rebuilt = self._old.retracts and is_refilled and (self._new.retracts or not self._new.is_join)
        return bool(self._key) and self._new.selection.is_aggregated and (self._keeps_groups or is_rebuilt)

    def _decide_output(self) -> bool:
        before, after, old, new = self._old.select.output, self._new.select.output, self._old, self._new
        if isinstance(before, OutputFirst):
            if not self._key and not self._is_gone and isinstance(after, OutputFirst):
                self.remarks.append("no group is muted any more, because GROUP BY is another")
            return bool(self._key)
        if not before:
            return self._has_same_groups
        is_periodic = isinstance(after, OutputEvery)
        if old.selection.is_aggregated:
            is_kept = self._has_same_groups and (is_periodic or not new.pattern)
        else:
            is_kept = bool(self._key) and is_periodic and not new.selection.is_aggregated
        if not is_kept:
            reason = "OUTPUT is another" if not is_periodic else "its groups are others"
            self._risk("result", "{} due at its next tick", reason, lambda held: len(self._owed(held)))
        return is_kept

    def _owed(self, held: Contents) -> set[Key]:
        """An aggregate's row that is only repeated can be computed again."""
        output = self._old.select.output
        is_cached = isinstance(output, OutputEvery) and output.repeats and self._old.selection.is_aggregated
        return held.changed if is_cached else held.changed | held.latest.keys()

    def _decide_inputs(self) -> None:
        self._inputs = {
            self._old.sources[source].stream: move for source, move in self._terms.waiting_rows.items()
        }
        for name in dict.fromkeys(each.stream for each in self._old.sources if not each.is_table):
            if name not in self._inputs:
                text = f"{{}} of {name} that it has read and not yet processed"
                self._risk("row", text, _FROM, partial(_waiting, name))

    def carry(self, held: Contents) -> Contents:
        """Those of `self.tables` stay empty."""
        carried, terms = Contents(held.time, held.number), self._terms
        for name, move in self._inputs.items():
            rows, watermark_us = held.inputs[name]
            carried.inputs[name] = Waiting([(time, move(row)) for time, row in rows], watermark_us)
        for source, partition in self._windows.items():
            move = terms.rows[source]
            carried.windows[terms.sources[source]] = [
                Place(time, number, move(row))
                if row
                else Place(time, number, None, partition(key) if partition else ())
                for time, number, row, key in held.windows[source]
            ]
            keep = self._old.sources[source].keep
            if self._gains_time(source) and keep and not (keep.counts_rows or keep.tumbles):
                places = carried.windows[terms.sources[source]]
                places[:] = map(_with_time, places)
        if self._keeps_matches:
            carried.matches = list(map(self._match_mover(), held.matches))
        if key_of := self._key:
            self._carry_groups(held, carried, key_of)
        # The new engine leaves out what its clauses reject, and works out its groups.
        result = self._new_plan.adopt(carried, max_held=sys.maxsize).contents()
        result.time = held.time
        return result

    def _match_mover(self) -> Callable[[PartialMatch], PartialMatch]:
        before, after = self._old.pattern, self._new.pattern
        assert before
        assert after
        spans = [
            (self._terms.rows[source], slice(offset, offset + len(self._old.sources[source].columns)))
            for source, offset in before.offsets.items()
        ]
        return lambda match: PartialMatch(
            match.deadline + after.interval_us - before.interval_us,
            match.numbers,
            tuple(
                chain.from_iterable(move(match.values[span]) for move, span in spans[: len(match.numbers)])
            ),
        )

    def _carry_groups(self, held: Contents, carried: Contents, key_of: Mover) -> None:
        if self._keeps_groups:
            carried.counts = {key_of(key): count for key, count in held.counts.items()}
            for key, (size, states) in held.groups.items():
                moved = {
                    number: convert(states[was]) if convert else states[was]
                    for number, (was, convert) in self._aggregates.items()
                }
                carried.groups[key_of(key)] = Group(size, moved)
        elif self._has_same_groups and held.sizes is not None:
            carried.sizes = {key_of(key): size for key, size in held.sizes.items()}
        if self._keeps_output:
            owed, move = self._owed(held), self._result_mover()
            carried.muted = {key_of(key): since for key, since in held.muted.items()}
            carried.changed = set(map(key_of, owed))
            carried.latest = {key_of(key): move(row) for key, row in held.latest.items() if key in owed}

    def _result_mover(self) -> Mover:
        """For a result that waits for a tick: a column takes the same expression's value, or else its own."""
        before, after = self._old_plan.columns, self._new_plan.columns
        values = self._terms.nodes(self._old.selection.written_values)
        names = self._survivors.get(self._old.select.target or "", {})
        pairs = zip(self._new.selection.written_values, column_origins(before, after, names), strict=True)
        return row_mover(
            before, after, [values.index(value) if value in values else own for value, own in pairs]
        )


def _rows(held: Contents, source: int) -> list[Row]:
    return [place.row for place in held.windows.get(source, ()) if place.row]


def _with_time(place: Place) -> Place:
    """A window that slides with time knows when each of its rows came."""
    return place._replace(row=place.row and (*place.row[:-1], to_datetime(place.time)))


def _misfits(source: int, at: int, fits: Callable[[Any], bool], held: Contents) -> int:
    return sum(row[at] is not None and not fits(row[at]) for row in _rows(held, source))


def _waiting(name: str, held: Contents) -> int:
    return len(held.inputs[name].rows)


def _spans(keep: Keep | None, period: Keep) -> bool:
    """Whether each period of a window that tumbles lies within one of this."""
    return keep is None or (keep.tumbles and not keep.counts_rows and keep.size % period.size == 0)


def _fields(outline: Outline) -> Iterator[Field]:
    selection = outline.selection
    trees = [*outline.where, *selection.keys, *selection.written_values, selection.written_having]
    return (node for tree in filter(None, trees) for node in tree.walk() if isinstance(node, Field))


def _state_of(call: Node | None) -> object:
    """Equal for aggregates that hold the same: SUM and AVG of one value, and all its percentiles."""
    if not isinstance(call, Call):
        return None
    return type(call), "SUM" if call.name == "AVG" else call.name, call.operands[0]


def _written(outline: Outline, node: Node) -> str:
    select = outline.select
    return select.text[node.start - select.start : node.end - select.start]
