"""Typed rows from .csv and .jsonl files as people save them; docs/query-command.md is the manual."""

from cep.row_files.conventions import Conventions, DateOrder, DecimalMark, TimeUnit, unit_in_name
from cep.row_files.reader import RowFile
from cep.row_files.records import RowFileError
from cep.row_files.survey import common_type

__all__ = [
    "Conventions",
    "DateOrder",
    "DecimalMark",
    "RowFile",
    "RowFileError",
    "TimeUnit",
    "common_type",
    "unit_in_name",
]
