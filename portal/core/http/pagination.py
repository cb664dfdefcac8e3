"""Paging through a list that is sorted by name."""

import base64
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import islice

from portal.core import encryption
from portal.core.errors import ParameterError
from portal.core.http.schemas import PageParams


def encode_cursor(name: str) -> str:
    return base64.urlsafe_b64encode(name.encode()).decode().rstrip("=")


def decode_cursor(cursor: str) -> str:
    try:
        return base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True).decode()
    except ValueError:
        raise _invalid(cursor) from None


def _invalid(cursor: str) -> ParameterError:
    return ParameterError("cursor", f"cursor {cursor[:60]!r} is not valid; pass a page's `next`")


def seal(cursor: str) -> str:
    """For a cursor that holds what its reader may not see."""
    return encode_cursor(encryption.encrypt({"cursor": cursor}))


def unseal(sealed: str) -> str:
    try:
        return encryption.decrypt(decode_cursor(sealed))["cursor"] if sealed else ""
    except (encryption.SecretError, KeyError, ValueError):
        raise _invalid(sealed) from None


def encode_numbers(*numbers: int) -> str:
    return encode_cursor(" ".join(map(str, numbers)))


def decode_numbers(cursor: str, count: int) -> list[int]:
    words = decode_cursor(cursor).split(" ")
    if len(words) != count or not all(re.fullmatch(r"-?[0-9]{1,19}", word) for word in words):
        raise _invalid(cursor)
    return list(map(int, words))


def page_of(
    sorted_names: Sequence[str], params: PageParams, wanted: Callable[[str], bool] = lambda name: True
) -> tuple[list[str], str | None]:
    """One page of names, and the cursor of the next."""
    start = bisect_right(sorted_names, decode_cursor(params.cursor)) if params.cursor else 0
    names = list(islice(filter(wanted, islice(sorted_names, start, None)), params.limit + 1))
    return names[: params.limit], encode_cursor(names[-2]) if len(names) > params.limit else None
