from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    level: Literal["ok", "warning", "failure"]
    text: str
    # What to do, unless all is well.
    advice: str = ""


def passed(check: str, text: str) -> Finding:
    return Finding(check, "ok", text)


def warning(check: str, text: str, advice: str) -> Finding:
    return Finding(check, "warning", text, advice)


def failure(check: str, text: str, advice: str) -> Finding:
    return Finding(check, "failure", text, advice)
