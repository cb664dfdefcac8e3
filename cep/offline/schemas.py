"""Gives each stream that has files a schema, and plans the queries over them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from bus.text.csv import loose_name
from cep.ccl import CclError, Plan, StreamShape, plan_select
from cep.ccl.language.syntax import Item
from cep.columns import Column, ColumnType, Schema
from cep.offline.program import Program
from cep.row_files import RowFile, common_type

# A column without any value has no type, and takes the first of these that the queries accept.
_GUESSES = (
    ColumnType.STRING,
    ColumnType.LONG,
    ColumnType.BOOLEAN,
    ColumnType.TIMESTAMP,
    ColumnType.INTERVAL,
    ColumnType.BLOB,
)
_MAX_GUESSES = 500

_Inferred = dict[str, dict[str, ColumnType | None]]
_Options = dict[tuple[str, str], tuple[ColumnType, ...]]
_Guess = dict[tuple[str, str], ColumnType]


def plan_program(
    program: Program, files: Mapping[str, Sequence[RowFile]]
) -> tuple[dict[str, Schema], list[Plan]]:
    """The schema of each stream with files, and a plan for each of the program's selects."""
    inferred = {
        stream: _infer(own, program.names_read_from(stream))
        for stream, own in files.items()
        if stream not in program.declared
    }
    for stream, columns in inferred.items():
        if not columns:
            _add_names_from_queries(program, stream, inferred)
    untyped = [
        (stream, name) for stream, columns in inferred.items() for name in columns if not columns[name]
    ]
    options: _Options = dict.fromkeys(untyped, _GUESSES)
    # Numbers in quotes may be ids, and so stay text until the queries need numbers.
    for stream, columns in inferred.items():
        for name in columns.keys() - program.names_computed_with(stream):
            if (
                (known := columns[name])
                and known in (ColumnType.LONG, ColumnType.FLOAT)
                and all(file.is_quoted(own) for file in files[stream] if (own := file.find(name)))
            ):
                options[stream, name] = (ColumnType.STRING, known)
    guesses: deque[_Guess] = deque([{column: types[0] for column, types in options.items()}])
    tried: list[_Guess] = []
    mistakes: list[CclError] = []
    while guesses and len(tried) < _MAX_GUESSES:
        if (guess := guesses.popleft()) in tried:
            continue
        tried.append(guess)
        catalogue = dict(program.declared)
        for stream, columns in inferred.items():
            schema = tuple(
                Column(name, guess.get((stream, name)) or known or _GUESSES[0])
                for name, known in columns.items()
            )
            catalogue[stream] = StreamShape(schema)
        try:
            plans = _plan(program, catalogue)
        except CclError as error:
            mistakes.append(error)
            guesses.extendleft(
                reversed(list(_next_guesses(guess, options, program.text[error.start : error.end])))
            )
        else:
            return {stream: catalogue[stream].columns for stream in files}, plans
    # A mistake that names no guessed column is the user's own.
    texts = {error: program.text[error.start : error.end] for error in mistakes}
    raise min(mistakes, key=lambda error: any(name in texts[error] for _, name in untyped))


def _next_guesses(guess: _Guess, options: _Options, faulty_text: str) -> Iterator[_Guess]:
    for (stream, name), column_type in guess.items():
        types = options[stream, name]
        if name in faulty_text and column_type is not types[-1]:
            yield guess | {(stream, name): types[types.index(column_type) + 1]}


def _plan(program: Program, catalogue: dict[str, StreamShape]) -> list[Plan]:
    plans = []
    for select in program.selects:
        plans.append(plan_select(select, catalogue))
        if select.target:
            catalogue.setdefault(select.target, StreamShape(plans[-1].columns))
    return plans


def _infer(files: Sequence[RowFile], read_names: list[str]) -> dict[str, ColumnType | None]:
    """A column takes the queries' spelling of its name, so that a header's case and spaces do not matter."""
    columns: dict[str, ColumnType | None] = {}
    for file in files:
        spellings = {loose_name(name): name for name in (*columns, *read_names) if name not in file.names}
        for own in file.names:
            name = own if own in read_names or own in columns else spellings.get(loose_name(own), own)
            columns[name] = common_type([columns.get(name), file.type_of(own)])
    return columns


def _add_names_from_queries(program: Program, stream: str, inferred: _Inferred) -> None:
    """An empty file does not even name its columns."""
    for select, path in program.paths_into(stream):
        name = str(path.parts[-1])
        others = [other for other in select.sources if other != stream and stream in select.sources]
        taken = {column for other in others for column in inferred.get(other, ())}
        taken |= {
            column.name
            for other in others
            if other in program.declared
            for column in program.declared[other].columns
        }
        # An item's own name counts only in the clauses that follow the select list.
        if path.start > select.reads[0].stream.start:
            taken |= {item.alias.text for item in select.items if isinstance(item, Item) and item.alias}
        if len(path.parts) > 1 or name not in taken:
            inferred[stream][name] = None
