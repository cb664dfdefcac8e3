"""Takes secrets out of what libraries and servers say.

It is not for text that a user chooses and then reads back, who could test guesses with it.
"""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "***"
# A shorter one would also be found in ordinary words and numbers.
_SHORTEST = 6
_SHORTEST_URL_TOKEN = 16
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_PARAMETER = re.compile(r"([?&]\w*(?:password|secret|token|key)=)([^\s&'\"]+)", re.IGNORECASE)
_PATTERNS = (re.compile(r"(/login/)[\w-]{16,}"), re.compile(r"\b(bb_)[\w-]{32,}"), _URL_PASSWORD, _PARAMETER)

# Each secret that this process has handled, with its spellings.
_known: dict[str, set[str]] = {}


def _credentials_in(text: str) -> Iterator[str]:
    for pattern in (_URL_PASSWORD, _PARAMETER):
        for found in pattern.finditer(text):
            yield from (found[2], unquote(found[2]))


def _parts(secret: str) -> Iterator[str]:
    """Itself, and what may be quoted alone: a header's credentials, a URL's password or tokens, a key's lines."""
    yield secret
    yield from _credentials_in(secret)
    if header := re.fullmatch(r"\w+ (\S+)", secret):
        yield header[1]
    if "://" in secret or "\n" in secret:
        pieces = re.split(r"[\s/?&=@:]" if "://" in secret else r"\s", secret)
        yield from (each for each in pieces if len(each) >= _SHORTEST_URL_TOKEN and "." not in each)


def _spellings(secret: str) -> set[str]:
    found = set()
    for part in _parts(secret):
        data = part.encode(errors="backslashreplace")
        found |= {part, repr(part)[1:-1], ascii(part)[1:-1], repr(data)[2:-1], json.dumps(part)[1:-1]}
        found |= {
            quote(data, safe=""),
            quote_plus(data),
            base64.b64encode(data).decode(),
            data.decode("latin-1"),
        }
    return found


def remember(secret: str) -> None:
    if len(secret) >= _SHORTEST and secret not in _known:
        _known[secret] = {each for each in _spellings(secret) if len(each) >= _SHORTEST}


@cache
def _remember_environment(key: str, storage: str, *urls: str) -> None:
    remember(key)
    for url in urls:
        for password in _credentials_in(url):
            # One that is also the user's or the database's name, as in many a trial, cannot be hidden.
            if url.count(password) <= 1:
                remember(password)
    with suppress(ValueError, AttributeError):
        for name, value in json.loads(storage).items():
            if isinstance(value, str) and re.search("secret|password|token|key$|connection_string", name):
                remember(value)


def hide(text: str, secrets: Iterable[str]) -> str:
    """Only these, however short."""
    return _replace(text, (each for secret in secrets for each in _spellings(secret)))


def _replace(text: str, spellings: Iterable[str]) -> str:
    # In any letter case, since nats-py lowers what a server says.
    lowered = text.lower()
    for spelling in sorted(
        (each for each in spellings if each and each.lower() in lowered), key=len, reverse=True
    ):
        text = re.sub(re.escape(spelling), HIDDEN, text, flags=re.IGNORECASE)
    return text


def without_secrets(text: str) -> str:
    """Without any that this process knows, or that can be told by its shape."""
    variables = ("BUSBOARD_SECRET_KEY", "BUSBOARD_STORAGE_OPTIONS", "DATABASE_URL", "REDIS_URL")
    _remember_environment(*(os.environ.get(name, "") for name in variables))
    text = _replace(text, (each for spellings in list(_known.values()) for each in spellings))
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
