"""Applying a .ccl file: each CREATE is a stream, and all its INSERTs are one query named after the file."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from cep.ccl import CclError, CreateStream, Select, parse_program
from portal.configuration.items import ConfigurationError, Source
from portal.configuration.services import Origin, S, Service
from portal.configuration.specs import SettingsError, validated


class CclOrigin(NamedTuple):
    source: Source
    # None for the whole file, whose problems name their own lines.
    offset: int | None = None

    def place(self) -> str:
        line = "" if self.offset is None else f", line {self.source.text.count(chr(10), 0, self.offset) + 1}"
        return self.source.name + line

    def error(self, key: str | None, problem: str) -> ConfigurationError:
        return ConfigurationError(f"{self.place()}{',' if problem.startswith('line ') else ':'} {problem}")


def _statements(source: Source) -> list[CreateStream | Select]:
    try:
        return parse_program(source.text)
    except CclError as error:
        raise CclOrigin(source, error.start).error(None, str(error)) from None


def _inserts(statement: CreateStream | Select) -> bool:
    return isinstance(statement, Select) and statement.target is not None


def streams(source: Source) -> Iterator[tuple[CclOrigin, dict[str, Any]]]:
    statements = _statements(source)
    creates = [statement for statement in statements if isinstance(statement, CreateStream)]
    if statements and not creates and not any(map(_inserts, statements)):
        raise CclOrigin(source, statements[0].start).error(
            None,
            "a bare SELECT is a live query, so there is nothing to apply; put INSERT INTO and a stream before it",
        )
    for create in creates:
        values = {"name": create.name, "columns": list(create.shape.columns), "keep": create.shape.keep}
        yield CclOrigin(source, create.start), values


def queries(source: Source) -> Iterator[tuple[CclOrigin, dict[str, Any]]]:
    statements, text = _statements(source), source.text
    if not any(map(_inserts, statements)):
        return
    # The other statements stay as comments, so that the query's lines are the file's.
    for statement in reversed([each for each in statements if not _inserts(each)]):
        semicolon = re.match(r"\s*;", text[statement.end :])
        end = statement.end + (semicolon.end() if semicolon else 0)
        text = (
            f"{text[: statement.start]}/* {text[statement.start : end].replace('*/', '* /')} */{text[end:]}"
        )
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", PurePath(source.name).stem).lstrip("_.-")[:64] or "query"
    yield CclOrigin(source), {"name": name, "ccl": text.rstrip(), "enabled": True}


def specs(
    service: Service[S, Any], found: Iterable[tuple[Origin, dict[str, Any]]]
) -> Iterable[tuple[Origin, S]]:
    """The settings that a .ccl file cannot give stay as they are."""
    for origin, values in found:
        stored = service.rows().filter(name=values["name"]).first()
        try:
            yield origin, validated(service.spec, (service.values(stored) if stored else {}) | values)
        except SettingsError as error:
            raise origin.error(error.part, str(error)) from None
