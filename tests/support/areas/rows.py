"""Generated rows of all nine column types."""

from datetime import UTC, timedelta

from hypothesis import strategies as st

from cep.columns import Column, ColumnType

EVERY_TYPE = tuple(Column(column_type.value, column_type) for column_type in ColumnType)

_LONGS = st.integers(-(2**63), 2**63 - 1)
_TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=130)
_VALUES = {
    ColumnType.BOOLEAN: st.booleans(),
    ColumnType.INTEGER: st.integers(-(2**31), 2**31 - 1),
    ColumnType.LONG: _LONGS,
    ColumnType.FLOAT: st.floats(),
    ColumnType.STRING: _TEXTS | st.sampled_from(['"string"', "long", "x" * 121, "y" * 40_000]),
    ColumnType.TIMESTAMP: st.datetimes(timezones=st.just(UTC)).map(lambda moment: moment.replace(fold=0)),
    ColumnType.INTERVAL: _LONGS.map(lambda length: timedelta(microseconds=length)),
    ColumnType.BLOB: st.binary(max_size=130),
    ColumnType.XML: _TEXTS.map("<a>{}</a>".format),
}

rows_of_every_type = st.lists(
    st.tuples(*(st.none() | _VALUES[column.type] for column in EVERY_TYPE)), max_size=5
)


def schema_of(**types):
    return tuple(Column(name, ColumnType(type_name)) for name, type_name in types.items())
