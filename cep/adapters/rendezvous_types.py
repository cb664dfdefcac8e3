"""Which Rendezvous types each column accepts, and how."""

from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Any

from bus.fields import FLOAT_TYPES, INTEGER_TYPES, Field, FieldType
from cep.coercion import FITTERS, UnfitError, exact_time
from cep.columns import ColumnType

_Fit = Callable[[Any], Any]


def _packed(address: str) -> bytes:
    return IPv4Address(address).packed


def _whole_numbers(column_type: ColumnType, *, signed_address: bool) -> dict[FieldType, _Fit]:
    return dict.fromkeys(INTEGER_TYPES, FITTERS[column_type]) | {
        FieldType.BOOL: int,
        FieldType.IPPORT16: int,
        FieldType.IPADDR32: lambda address: int.from_bytes(_packed(address), signed=signed_address),
    }


ACCEPTED: dict[ColumnType, dict[FieldType, _Fit]] = {
    ColumnType.STRING: dict.fromkeys((FieldType.STRING, FieldType.IPPORT16, FieldType.IPADDR32), str),
    ColumnType.BOOLEAN: {FieldType.BOOL: bool},
    ColumnType.INTEGER: _whole_numbers(ColumnType.INTEGER, signed_address=True),
    ColumnType.LONG: _whole_numbers(ColumnType.LONG, signed_address=False),
    ColumnType.INTERVAL: dict.fromkeys(INTEGER_TYPES, FITTERS[ColumnType.INTERVAL]),
    ColumnType.TIMESTAMP: {
        FieldType.DATETIME: exact_time,
        **dict.fromkeys((FieldType.I64, FieldType.U64), FITTERS[ColumnType.TIMESTAMP]),
    },
    ColumnType.FLOAT: dict.fromkeys(FLOAT_TYPES, float),
    ColumnType.XML: {FieldType.XML: str},
    ColumnType.BLOB: {
        FieldType.OPAQUE: bytes,
        FieldType.ENCRYPTED: bytes,
        FieldType.IPPORT16: lambda port: port.to_bytes(2),
        FieldType.IPADDR32: _packed,
    },
}

# The column that holds every value of a type, as far as one does.
NATURAL_COLUMNS = {
    **dict.fromkeys(INTEGER_TYPES, ColumnType.LONG),
    **dict.fromkeys(
        (FieldType.I8, FieldType.I16, FieldType.I32, FieldType.U8, FieldType.U16, FieldType.IPPORT16),
        ColumnType.INTEGER,
    ),
    **dict.fromkeys(FLOAT_TYPES, ColumnType.FLOAT),
    FieldType.STRING: ColumnType.STRING,
    FieldType.IPADDR32: ColumnType.STRING,
    FieldType.BOOL: ColumnType.BOOLEAN,
    FieldType.DATETIME: ColumnType.TIMESTAMP,
    FieldType.XML: ColumnType.XML,
    FieldType.OPAQUE: ColumnType.BLOB,
    FieldType.ENCRYPTED: ColumnType.BLOB,
}


def fit_field(field: Field, column_type: ColumnType) -> Any:
    if fit := ACCEPTED[column_type].get(field.type):
        return fit(field.value)
    raise UnfitError
