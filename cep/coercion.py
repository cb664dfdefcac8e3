"""Fits a plain value, as JSON or an expression gives it, to a column's type."""

import base64
import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import msgspec

from bus.text.durations import read_interval
from bus.text.times import read_timestamp
from bus.times import MICROSECOND, epoch_us, from_datetime, to_datetime
from cep.columns import ColumnType
from cep.expressions.values import as_number

INTEGER_RANGE = range(-(2**31), 2**31)
LONG_RANGE = range(-(2**63), 2**63)

# JSON has no numbers for these, so they travel as text.
NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}

# Past this, a float may already have lost the digits that its sender wrote.
_EXACT_FLOATS = 2.0**53
_TOO_LARGE = "it is too large for a FLOAT; send it as text to a STRING column"

WANTED = {
    ColumnType.BOOLEAN: "true or false",
    ColumnType.INTEGER: "a whole number",
    ColumnType.LONG: "a whole number",
    ColumnType.FLOAT: "a number",
    ColumnType.STRING: "text",
    ColumnType.TIMESTAMP: "a time like 2026-03-08T15:04:05Z, or a number of seconds, ms, µs or ns since 1970",
    ColumnType.INTERVAL: "whole microseconds, or a length like PT90S or 1 hour 30 minutes",
    ColumnType.BLOB: "base64 text",
    ColumnType.XML: "XML as text",
}


class UnfitError(Exception):
    """Has no argument for a plainly wrong type, and otherwise the reason with its fix."""


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise UnfitError
    return value


def _whole(value: Any) -> int:
    if type(value) is str:
        value = as_number(value)
    if type(value) is int:
        return value
    if type(value) is not float:
        raise UnfitError
    if not value.is_integer() or abs(value) >= _EXACT_FLOATS:
        raise UnfitError("it is not an exact whole number; send one, or make the column a FLOAT")
    return int(value)


def _integer(value: Any) -> int:
    if (number := _whole(value)) not in INTEGER_RANGE:
        raise UnfitError("it does not fit the 32 bits of an INTEGER; make the column a LONG")
    return number


def _long(value: Any) -> int:
    if (number := _whole(value)) not in LONG_RANGE:
        raise UnfitError("it does not fit the 64 bits of a LONG; make the column a FLOAT, or send it as text")
    return number


def _float(value: Any) -> float:
    if type(value) is str:
        if value in NON_FINITE:
            return NON_FINITE[value]
        if as_number(value) is None:
            raise UnfitError
        if math.isinf(number := float(value)) and "INF" not in value.upper():
            raise UnfitError(_TOO_LARGE)
        return number
    if type(value) is float or type(value) is int:
        try:
            return float(value)
        except OverflowError:
            raise UnfitError(_TOO_LARGE) from None
    raise UnfitError


def _string(value: Any) -> str:
    if type(value) is not str:
        raise UnfitError
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise UnfitError("it holds half of a surrogate pair; send whole characters") from None
    return value


def _timestamp(value: Any) -> datetime:
    kind = type(value)
    if kind is str and (moment := read_timestamp(value)):
        return moment
    if kind is str or kind is float:
        if time_us := epoch_us(value):
            return to_datetime(time_us)
        is_number = kind is float or as_number(value) is not None
        problem = "no time from 1990 to 2100 in any unit" if is_number else "not an ISO 8601 time"
        raise UnfitError(f"it is {problem}; send {WANTED[ColumnType.TIMESTAMP]}")
    if kind is int:
        # Any year can be written in microseconds, as output adapters do.
        return exact_time(epoch_us(value) or value)
    if kind is not datetime:
        raise UnfitError
    return exact_time(from_datetime(value))


def exact_time(time_us: int) -> datetime:
    try:
        return to_datetime(time_us)
    except OverflowError:
        raise UnfitError(
            f"it lies outside the years 1 to 9999; send {WANTED[ColumnType.TIMESTAMP]}"
        ) from None


def _interval(value: Any) -> timedelta:
    if type(value) is str:
        value = _interval_from_text(value)
    microseconds = value // MICROSECOND if type(value) is timedelta else value
    if type(microseconds) is not int:
        raise UnfitError
    if microseconds not in LONG_RANGE:
        raise UnfitError("it does not fit the 64 bits of an INTERVAL; send microseconds")
    return timedelta(microseconds=microseconds)


def _interval_from_text(text: str) -> timedelta:
    try:
        return msgspec.convert(text.strip(), timedelta)
    except (msgspec.ValidationError, ValueError):
        if (length := read_interval(text)) is None:
            raise UnfitError(f"it is not a length of time; send {WANTED[ColumnType.INTERVAL]}") from None
        return length


def _blob(value: Any) -> bytes:
    if type(value) is bytes:
        return value
    if type(value) is not str:
        raise UnfitError
    try:
        return base64.b64decode(value, validate=True)
    except ValueError:
        raise UnfitError("it is not base64; encode it, or make the column a STRING") from None


# Each takes any value but None, and raises nothing but UnfitError.
FITTERS: dict[ColumnType, Callable[[Any], Any]] = {
    ColumnType.BOOLEAN: _boolean,
    ColumnType.INTEGER: _integer,
    ColumnType.LONG: _long,
    ColumnType.FLOAT: _float,
    ColumnType.STRING: _string,
    ColumnType.TIMESTAMP: _timestamp,
    ColumnType.INTERVAL: _interval,
    ColumnType.BLOB: _blob,
    ColumnType.XML: _string,
}
