"""Records from a file with one JSON object on each line."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from cep.json_rows import quoted
from cep.row_files.records import Record, Text

_FIX = "write one JSON object on each line"


def json_records(text: Text) -> Iterator[Record]:
    for number, line in enumerate(text.trimmed_lines(), 1):
        if line in ("", "[", "]") or line.startswith(("#", "//")):
            continue
        if line in ("{", "[{"):
            raise text.error(
                number, f"an object goes on past its line; {_FIX}, as `jq -c '.[]'` does for an array"
            )
        # An array of rows is read too, if it is on one line or has a row on each.
        try:
            found = _parse(line.removesuffix(","))
        except json.JSONDecodeError as error:
            mistake = f"{error.msg.lower()} at character {error.colno}"
            raise text.error(number, f"{quoted(line)} is not JSON ({mistake}); {_FIX}") from None
        except (ValueError, RecursionError):
            raise text.error(number, f"{quoted(line)} is too deep or has too long a number; {_FIX}") from None
        for record in found if type(found) is list else [found]:
            if type(record) is not dict:
                raise text.error(number, f"{quoted(record)} is not an object; {_FIX}")
            yield number, record


def _parse(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        # Python writes NaN and Infinity, which its own parser reads.
        return json.loads(line)
