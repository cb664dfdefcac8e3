"""Paths as text, and paths with wildcards."""

import re
from fnmatch import fnmatchcase

from bus.fields import FieldPath

ENVELOPE = SUBJECT, REPLY, HEADERS, KEY, FORMAT = "$subject", "$reply", "$headers", "$key", "$format"

_PLAIN_NAME = re.compile(r"[^\W\d]\w*")
_STEP = re.compile(
    r"\[(?P<index>\d{1,9}|\*)\]|(?:^|(?<=.)\.)(?:`(?P<quoted>(?:[^`]|``)*)`|(?P<name>[^.\[\]`]+))"
)


def path_text(path: FieldPath) -> str:
    text = ""
    for part in path:
        if isinstance(part, int):
            text += f"[{part}]"
        else:
            is_plain = _PLAIN_NAME.fullmatch(part) or (not text and part in ENVELOPE)
            text += ("." if text else "") + (part if is_plain else "`" + part.replace("`", "``") + "`")
    return text


class PathPattern:
    """Covers the paths that it spells, and all below them. An index that it leaves out is any index."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        self._steps: list[tuple[str, str]] = []
        position = 0
        while position < len(text) or not self._steps:
            step = _STEP.match(text, position)
            if step is None or step.lastgroup is None:
                raise ValueError(
                    f"the path {text[:60]!r} cannot be read at character {position + 1}; "
                    "write it like order.lines[*].price or **.id, with a name that holds . or [ in backticks"
                )
            self._steps.append((step.lastgroup, step[step.lastgroup].replace("``", "`")))
            position = step.end()

    def covers(self, path: FieldPath) -> bool:
        # The places in the path that the steps so far can have led to.
        places = {0}
        for kind, text in self._steps:
            if (kind, text) == ("name", "**"):
                places = set(range(min(places), len(path) + 1))
                continue
            for place, part in enumerate(path):
                if place in places and isinstance(part, int) and kind != "index":
                    places.add(place + 1)
            reached = {place + 1 for place in places if place < len(path) and _fits(kind, text, path[place])}
            if kind == "index" and text in ("*", "0"):
                # A name that occurs once has no index.
                reached |= {place for place in places if place < len(path) and isinstance(path[place], str)}
            if not (places := reached):
                return False
        return True


def _fits(kind: str, text: str, part: str | int) -> bool:
    if isinstance(part, int):
        return (text == "*" and kind != "quoted") or (kind == "index" and int(text) == part)
    if kind == "name":
        # Wildcards are meant for fields.
        return text == part if part in ENVELOPE else fnmatchcase(part, text)
    return kind == "quoted" and text == part
