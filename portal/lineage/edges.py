"""The graph of where values come from. A holder is whatever has columns: a stream, a schema, a rule, a bus."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from bus.masks import EVERY_FIELD
from cep.columns import ColumnType

EVERY_COLUMN = EVERY_FIELD
# Of a stream's rows, a schema's facts or a rule's incidents.
TIME = "_time"
# Of a bus's messages.
SUBJECT = "$subject"
BUS_PREFIX = "bus:"


class Form(StrEnum):
    """What becomes of a source's text that holds a document."""

    TEXT = "text"  # it stays whole, so the names in it can be seen
    SCALAR = "scalar"  # a number, a time or a truth value is no document
    EXTRACT = "extract"  # a part of it is kept, or its bytes

    @classmethod
    def of(cls, column_type: ColumnType, is_extracted: bool = False) -> "Form":
        if is_extracted or column_type is ColumnType.BLOB:
            return cls.EXTRACT
        return cls.TEXT if column_type in (ColumnType.STRING, ColumnType.XML) else cls.SCALAR


class Holder(NamedTuple):
    # With the row's id, so that a name that is used again starts clean.
    key: str
    label: str = ""
    # Of the columns whose ids are not their names. Origins are kept by id, so that they outlast a rename.
    ids: tuple[tuple[str, str], ...] = ()

    def id_of(self, name: str) -> str:
        return next((each for own, each in self.ids if own == name), name)


NOWHERE = Holder("")
# The source of an edge whose path is a name that its column has, or has had.
ITS_NAME = Holder("name", "its name")
EVERY_BUS = Holder(BUS_PREFIX, "every bus")


def bus_holder(name: str, kind: str) -> Holder:
    """By name, as masks know it."""
    return Holder(f"{BUS_PREFIX}{kind}:{name}", f"bus {name}")


class Edge(NamedTuple):
    holder: Holder
    column: str
    source: Holder
    # A column, or the path of a bus's field. Without one, any column; EVERY_COLUMN copies each under its name.
    path: tuple[str | int, ...] = ()
    form: Form = Form.TEXT
    # The pattern on whichever of the two is a bus.
    subject: str = ""
    # Why the path, if there is one, does not tell what the value is.
    doubt: str = ""

    def by_ids(self) -> "Edge":
        path = (
            (self.source.id_of(str(self.path[0])), *self.path[1:])
            if self.source.ids and self.path
            else self.path
        )
        return self._replace(column=self.holder.id_of(self.column), path=path)


def unknown_origins(holder: Holder, columns: Iterable[str], doubt: str) -> list[Edge]:
    return [Edge(holder, name, NOWHERE, doubt=doubt) for name in columns]
