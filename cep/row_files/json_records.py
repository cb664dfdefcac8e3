"""Records from a file of JSON objects."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from bus.limits import MAX_DECODED_BYTES
from bus.text.encodings import TextError
from bus.text.json_objects import read_objects
from bus.text.sizes import size_text
from cep.row_files.records import Record, Text


def json_records(text: Text) -> Iterator[Record]:
    try:
        yield from read_objects(text.parts(), _parse, _size_problem, "write each row as a JSON object")
    except TextError as error:
        raise text.error(error.line, str(error)) from None


def _size_problem(characters: int, _: int) -> str | None:
    if characters <= MAX_DECODED_BYTES:
        return None
    return f"the row is longer than {size_text(MAX_DECODED_BYTES)}; shorten it, or raise BUSBOARD_MAX_DECODED_BYTES"


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python writes NaN and Infinity, which its own parser reads.
        return json.loads(text)
