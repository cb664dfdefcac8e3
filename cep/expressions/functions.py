"""The functions. Each takes checked arguments; the compiler turns an arithmetic or value error into NULL."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from functools import partial, reduce
from operator import attrgetter, gt, lt
from typing import Any

from bus.times import EPOCH
from cep.expressions.casts import to_blob
from cep.expressions.operators import ARITHMETIC, Binary, bounded, compare, equal, positive
from cep.expressions.patterns import compile_regex, regex_test, utf8
from cep.expressions.values import MAX_BUILT_CHARACTERS, Value, as_number, as_time

MAX_ARGUMENTS = 100

_MAX_TRIMMED_CHARACTERS = 1000
_SECOND = timedelta(seconds=1)
_FLOAT_DIGITS = 400  # more than any float has on either side of its point
_TYPE_NAMES = {
    type(None): "NULL",
    bool: "BOOLEAN",
    int: "LONG",
    float: "FLOAT",
    str: "STRING",
    bytes: "BLOB",
    datetime: "TIMESTAMP",
    timedelta: "INTERVAL",
    dict: "OBJECT",
    list: "ARRAY",
}


def _only(*kinds: type) -> Callable[[Any], Any]:
    return lambda value: value if type(value) in kinds else None


def _whole(value: Any) -> int | None:
    return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else None


def _characters(value: Any) -> str | None:
    # Trimming costs the text's length times the number of these.
    return value if type(value) is str and len(value) <= _MAX_TRIMMED_CHARACTERS else None


def _time(value: Any) -> datetime | None:
    return moment.astimezone(UTC) if (moment := as_time(value)) else None


# A parameter's name says what it takes: each of these gives the argument to use, or None for a wrong one.
PARAMETERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("text", "part", "new", "separator", "pattern"), _only(str)),
    "characters": _characters,
    **dict.fromkeys(("number", "exponent", "divisor"), as_number),
    **dict.fromkeys(("start", "count", "digits", "position"), _whole),
    "time": _time,
    "interval": _only(timedelta),
    "amount": positive,
    "value": lambda value: value,
}


@dataclass(frozen=True)
class Function:
    """In a signature, brackets hold optional parameters and `...` repeats the last one."""

    signature: str
    description: str
    apply: Callable[..., Any]
    takes_null: bool = False  # otherwise a NULL argument gives NULL

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    @property
    def parameters(self) -> list[str]:
        names = self.signature.partition("(")[2].replace("[", "").rstrip("])").split(", ")
        if names[-1] == "...":
            names[-1:] = [names[-2]] * (MAX_ARGUMENTS - len(names) + 1)
        return names

    @property
    def required(self) -> int:
        return self.signature.partition("[")[0].replace(", ...", "").count(",") + 1


def _length(value: Value) -> int | None:
    return len(value) if isinstance(value, str | bytes | list | dict) else None


def _substring(text: str, start: int, count: int | None = None) -> str | None:
    first = start - 1 if start >= 0 else len(text) + start
    if count is None:
        return text[max(first, 0) :]
    return text[max(first, 0) : max(first + count, 0)] if count >= 0 else None


def _replace(text: str, part: str, new: str) -> str | None:
    growth = text.count(part) * (len(new) - len(part))
    if not part or growth <= 0:
        return text.replace(part, new) if part else text
    return text.replace(part, new) if len(text) + growth <= MAX_BUILT_CHARACTERS else None


def _repeat(text: str, count: int) -> str | None:
    return text * count if len(text) * count <= MAX_BUILT_CHARACTERS else None


def _pad(text: str, count: int, characters: str = " ", *, left: bool) -> str | None:
    missing = count - len(text)
    if missing <= 0 or not characters:
        return text[: max(count, 0)]
    if count > MAX_BUILT_CHARACTERS:
        return None
    padding = (characters * (missing // len(characters) + 1))[:missing]
    return padding + text if left else text + padding


def _split_part(text: str, separator: str, position: int) -> str | None:
    parts = text.split(separator)
    return parts[position - 1 if position > 0 else position] if 0 < abs(position) <= len(parts) else None


def _contains(whole: Value, item: Value) -> bool | None:
    if isinstance(whole, list):
        return any(equal(member, item) for member in whole)
    if isinstance(whole, str | dict):
        return item in whole if isinstance(item, str) else None
    return equal(whole, item)  # a repeated field that occurs once is no list


def _regexp_like(text: str, pattern: str) -> bool:
    return regex_test(pattern)(text)


def _regexp_extract(text: str, pattern: str) -> str | None:
    regex = compile_regex(pattern, groups=True)
    match = regex.search(utf8(text))
    found: bytes | None = match and match[min(regex.groups, 1)]
    return None if found is None else found.decode(errors="replace")


def _hex(value: Value) -> str | None:
    data = to_blob(value)
    return data.hex() if data is not None and 2 * len(data) <= MAX_BUILT_CHARACTERS else None


def _round(rounding: str, number: float, digits: int = 0) -> Any:
    # Rounds the number as it is written, so that 2.675 gives 2.68 although the float lies just below.
    step = Decimal(1).scaleb(-max(-_FLOAT_DIGITS, min(digits, _FLOAT_DIGITS)))
    result = Decimal(repr(number)).quantize(step, rounding, Context(prec=2 * _FLOAT_DIGITS))
    return bounded(type(number)(result))


def _power(number: float, exponent: float) -> Any:
    estimate = math.pow(number, exponent)  # raises at once where the exact power would be huge
    if type(number) is int and type(exponent) is int and exponent >= 0 and abs(estimate) <= 2**64:
        return bounded(number**exponent)
    return bounded(estimate)


def _extreme(beats: Binary, best: Value, *others: Value) -> Value:
    for other in others:
        better = compare(beats, other, best)
        if better is None:
            return None
        best = other if better else best
    return best


def _first_present(*values: Value) -> Value:
    return next((value for value in values if value is not None), None)


def _to_epoch(time: datetime, interval: timedelta = _SECOND) -> int:
    return (time - EPOCH) // interval


def _from_epoch(number: float, interval: timedelta = _SECOND) -> datetime:
    return EPOCH + number * interval


def _time_floor(time: datetime, interval: timedelta) -> datetime:
    return time - (time - EPOCH) % abs(interval)


_TEXT = (
    Function("LENGTH(value)", "Characters in text, bytes in a blob, items in an array or object", _length),
    Function("LOWER(text)", "In lower case", str.lower),
    Function("UPPER(text)", "In upper case", str.upper),
    Function(
        "TRIM(text[, characters])", "Without white space, or these characters, at either end", str.strip
    ),
    Function("LTRIM(text[, characters])", "As TRIM, at the start only", str.lstrip),
    Function("RTRIM(text[, characters])", "As TRIM, at the end only", str.rstrip),
    Function("SUBSTR(text, start[, count])", "The part from start: 1 is the first, -1 the last", _substring),
    Function("SUBSTRING(text, start[, count])", "The same as SUBSTR", _substring),
    Function("LEFT(text, count)", "The first characters", lambda text, count: text[: max(count, 0)]),
    Function(
        "RIGHT(text, count)", "The last characters", lambda text, count: text[-count:] if count > 0 else ""
    ),
    Function(
        "INSTR(text, part)", "Where part first occurs, from 1, or 0", lambda text, part: text.find(part) + 1
    ),
    Function(
        "CONTAINS(value, value)", "Whether text has a part, an array an item, an object a name", _contains
    ),
    Function("STARTS_WITH(text, part)", "Whether text starts with part", str.startswith),
    Function("ENDS_WITH(text, part)", "Whether text ends with part", str.endswith),
    Function("SPLIT_PART(text, separator, position)", "One piece: 1 is the first, -1 the last", _split_part),
    Function("REPLACE(text, part, new)", "With every part replaced", _replace),
    Function(
        "CONCAT(value, ...)", "The values joined as text", lambda *all: reduce(ARITHMETIC["||"], all, "")
    ),
    Function("REPEAT(text, count)", "The text several times over", _repeat),
    Function(
        "LPAD(text, count[, characters])", "Padded on the left, or cut, to count", partial(_pad, left=True)
    ),
    Function("RPAD(text, count[, characters])", "As LPAD, padded on the right", partial(_pad, left=False)),
    Function("REGEXP_LIKE(text, pattern)", "Whether a regular expression matches anywhere", _regexp_like),
    Function("REGEXP_EXTRACT(text, pattern)", "The first match, or its first group", _regexp_extract),
    Function("HEX(value)", "A blob, or text as UTF-8, in lower-case hexadecimal", _hex),
)
_NUMBER = (
    Function("ABS(amount)", "A number or interval without its sign", abs),
    Function("SIGN(number)", "-1, 0 or 1", lambda number: (number > 0) - (number < 0)),
    Function("ROUND(number[, digits])", "Rounded, halves away from zero", partial(_round, ROUND_HALF_UP)),
    Function("TRUNC(number[, digits])", "Rounded towards zero", partial(_round, ROUND_DOWN)),
    Function("FLOOR(number)", "Rounded down", lambda number: type(number)(math.floor(number))),
    Function("CEIL(number)", "Rounded up", lambda number: type(number)(math.ceil(number))),
    Function("CEILING(number)", "The same as CEIL", lambda number: type(number)(math.ceil(number))),
    Function("MOD(number, divisor)", "The remainder, with the sign of number", ARITHMETIC["MOD"]),
    Function("POWER(number, exponent)", "Raised to a power", _power),
    Function("SQRT(number)", "The square root", math.sqrt),
    Function("EXP(number)", "e raised to a power", math.exp),
    Function("LN(number)", "The natural logarithm", math.log),
    Function("LOG10(number)", "The logarithm to base 10", math.log10),
)
_TIME = (
    Function("YEAR(time)", "The year, in UTC", attrgetter("year")),
    Function("MONTH(time)", "The month in UTC, 1 to 12", attrgetter("month")),
    Function("DAY(time)", "The day of the month in UTC, 1 to 31", attrgetter("day")),
    Function("DAYOFWEEK(time)", "The day in UTC, 1 for Sunday to 7", lambda time: time.isoweekday() % 7 + 1),
    Function("HOUR(time)", "The hour in UTC, 0 to 23", attrgetter("hour")),
    Function("MINUTE(time)", "The minute in UTC, 0 to 59", attrgetter("minute")),
    Function("SECOND(time)", "The whole second, 0 to 59", attrgetter("second")),
    Function("MICROSECOND(time)", "The microseconds within the second", attrgetter("microsecond")),
    Function("TIME_FLOOR(time, interval)", "Rounded down to whole intervals since 1970", _time_floor),
    Function("TO_EPOCH(time[, interval])", "Whole seconds, or whole intervals, since 1970", _to_epoch),
    Function(
        "FROM_EPOCH(number[, interval])", "The time so many seconds, or intervals, after 1970", _from_epoch
    ),
)
_ANY = (
    Function("COALESCE(value, ...)", "The first value that is not NULL", _first_present, takes_null=True),
    Function("IFNULL(value, value)", "The first value, or the second if it is NULL", _first_present, True),
    Function(
        "NULLIF(value, value)", "The first, or NULL if equal", lambda a, b: None if equal(a, b) else a, True
    ),
    Function("LEAST(value, value, ...)", "The smallest value", partial(_extreme, lt)),
    Function("GREATEST(value, value, ...)", "The largest value", partial(_extreme, gt)),
    Function(
        "TYPEOF(value)", "The name of the value's type", lambda value: _TYPE_NAMES.get(type(value)), True
    ),
)

FUNCTIONS = {function.name: function for function in (*_TEXT, *_NUMBER, *_TIME, *_ANY)}
