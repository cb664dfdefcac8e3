"""Following one role's masks along the edges, to every column and subject that they reach. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple, TypeVar

from bus.control import certified_root, inbox_root
from bus.masks import Mask, plain_name
from bus.subjects import Syntax
from portal.accounts.restrictions import EVERY_BUS, MaskRule
from portal.lineage import edges as graph
from portal.lineage.edges import BUS_PREFIX, EVERY_COLUMN, SUBJECT, Edge, Form

K = TypeVar("K")

# Kept among a holder's columns: some of its values came with no more than a column's name.
_NAMED_ONLY = ""


class Level(IntEnum):
    CLEAR = 0
    # Text that may be a document with a masked field in it. Each value is looked at.
    TEXT = 1
    UNKNOWN = 2
    MASKED = 3


class KnownBus(NamedTuple):
    name: str
    syntax: Syntax
    # Equal for buses that are one broker under several names.
    broker: str


class BusMasks(NamedTuple):
    """What Busboard's own outputs add to a role's rules for a bus."""

    masks: tuple[MaskRule, ...] = ()
    # Their subjects are made of hidden values.
    hidden_subjects: tuple[str, ...] = ()


def _passed_on(level: Level, form: Form) -> Level:
    return (
        {Form.SCALAR: Level.CLEAR, Form.EXTRACT: Level.UNKNOWN}.get(form, level)
        if level is Level.TEXT
        else level
    )


def may_be_of_any_subject(syntax: Syntax, pattern: str) -> bool:
    """Replies, and what certified delivery sends again."""
    starts = (inbox_root(syntax), certified_root(syntax))
    return any(
        syntax.overlap(pattern, syntax.below(syntax.split(each.rstrip(syntax.separator)))) for each in starts
    )


class Exposure:
    def __init__(
        self, masks: Sequence[MaskRule], edges: Iterable[Edge], buses: Mapping[str, KnownBus]
    ) -> None:
        """`buses` is by holder. An edge whose doubt is trusted comes without it."""
        self._masks, self._buses = masks, buses
        self._mask_of = cache(Mask)
        self.names = tuple(name for mask in masks for name in mask.fields)
        self.mask = Mask(self.names)
        self._everywhere = Mask(
            name for mask in masks if mask.bus == EVERY_BUS and not mask.subject for name in mask.fields
        )
        self._levels: dict[str, dict[str, Level]] = defaultdict(dict)
        # By broker, then by pattern and field.
        self._written: dict[str, dict[tuple[str, str], Level]] = defaultdict(dict)
        self._levels[graph.NOWHERE.key][EVERY_COLUMN] = Level.UNKNOWN
        edges = list(edges)
        # By holder, each column's id with the names that it has had.
        self._names: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for edge in (each for each in edges if each.source.key == graph.ITS_NAME.key):
            self._names[edge.holder.key].add((edge.column, str(edge.path[0])))
        # Levels only rise, so this ends even where the edges form a cycle.
        while sum(map(self._follow, edges)):
            pass

    def level(self, holder: str, column: str) -> Level:
        levels = self._levels.get(holder, {})
        if column != EVERY_COLUMN and self._is_masked_by_name(holder, column):
            return Level.MASKED
        return max(levels.get(column, Level.CLEAR), levels.get(EVERY_COLUMN, Level.CLEAR))

    def _is_masked_by_name(self, holder: str, name: str) -> bool:
        return (self.mask if _NAMED_ONLY in self._levels.get(holder, ()) else self._everywhere).covers(
            (name,)
        )

    def highest(self, holder: str) -> Level:
        return max(
            map(partial(self.level, holder), filter(None, self._levels.get(holder, ()))), default=Level.CLEAR
        )

    def columns(self, holder: str) -> Collection[str]:
        return [name for name in self._levels.get(holder, ()) if name]

    @property
    def written_names(self) -> list[str]:
        """The fields of any bus to which an output adapter has written what is hidden."""
        return [
            plain_name(field)
            for fields in self._written.values()
            for (_, field), level in fields.items()
            if level is Level.MASKED and field not in (SUBJECT, EVERY_COLUMN)
        ]

    def on_bus(self, holder: str) -> BusMasks:
        bus, masks, subjects = self._buses.get(holder), [], []
        for (pattern, field), level in sorted(self._written.get(bus.broker, {}).items()) if bus else ():
            if field == SUBJECT:
                subjects += [pattern] * (level >= Level.UNKNOWN)
            elif level:
                masks.append(MaskRule(self._names_for(field, level), subject=pattern))
        return BusMasks(tuple(dict.fromkeys(masks)), tuple(subjects))

    def _names_for(self, field: str, level: Level) -> tuple[str, ...]:
        return self.names if level is Level.TEXT else (plain_name(field),)

    def _follow(self, edge: Edge) -> bool:
        """Returns whether anything has risen."""
        has_risen = False
        for column, level in list(self._carried(edge)):
            if not edge.holder.key.startswith(BUS_PREFIX):
                has_risen |= _raise(self._levels[edge.holder.key], column, level)
            elif bus := self._buses.get(edge.holder.key):
                has_risen |= _raise(self._written[bus.broker], (edge.subject, column), level)
        return has_risen

    def _carried(self, edge: Edge) -> Iterator[tuple[str, Level]]:
        source = edge.source.key
        if not source:
            yield _NAMED_ONLY, Level.CLEAR
            level = Level.UNKNOWN if edge.doubt else Level.TEXT
        elif source == graph.ITS_NAME.key:
            level = (
                Level.MASKED if self._is_masked_by_name(edge.holder.key, str(edge.path[0])) else Level.CLEAR
            )
        elif source.startswith(BUS_PREFIX):
            level = self._of_subjects(edge) if edge.path == (SUBJECT,) else self._of_field(edge)
        elif edge.path == (EVERY_COLUMN,):
            yield from self._levels.get(source, {}).items()
            # A copy knows a column by the name that it had at the time.
            yield from ((name, self.level(source, column)) for column, name in self._names.get(source, ()))
            return
        else:
            level = self.level(source, str(edge.path[0])) if edge.path else self.highest(source)
        yield edge.column, _passed_on(level, edge.form)

    def _of_subjects(self, edge: Edge) -> Level:
        return max(
            (
                level
                for key, bus in self._buses.items()
                if edge.source.key in (key, graph.EVERY_BUS.key)
                for (pattern, field), level in self._written.get(bus.broker, {}).items()
                if field == SUBJECT and (not edge.subject or bus.syntax.overlap(pattern, edge.subject))
            ),
            default=Level.CLEAR,
        )

    def _of_field(self, edge: Edge) -> Level:
        found = [
            level if self._mask_of(names).covers(edge.path) else Level.UNKNOWN if edge.doubt else Level.TEXT
            for names, level in self._masks_over(edge)
        ]
        return max(found, default=Level.CLEAR)

    def _masks_over(self, edge: Edge) -> Iterator[tuple[tuple[str, ...], Level]]:
        bus = self._buses.get(edge.source.key)
        if bus is None:
            # Nothing says any more which masks were meant for it.
            yield self.names, Level.MASKED
            return
        is_any = may_be_of_any_subject(bus.syntax, edge.subject)
        for mask in self._masks:
            is_near = not mask.subject or is_any or bus.syntax.overlap(mask.subject, edge.subject)
            if mask.bus in (bus.name, EVERY_BUS) and is_near:
                yield mask.fields, Level.MASKED
        for (pattern, field), level in self._written.get(bus.broker, {}).items():
            if level and field != SUBJECT and (is_any or bus.syntax.overlap(pattern, edge.subject)):
                yield self._names_for(field, level), Level.MASKED if level is Level.TEXT else level


def _raise(levels: dict[K, Level], key: K, level: Level) -> bool:
    if key in levels and levels[key] >= level:
        return False
    levels[key] = level
    return True
