import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bus.errors import BusboardError
from portal.cli.row_options import (
    DateOrderOption,
    DecimalMarkOption,
    EncodingOption,
    HeaderLineOption,
    RenameOption,
    SeparatorOption,
    SpacesOption,
    TimeUnitOption,
    TimeZoneOption,
    conventions_of,
    layout_of,
    remark,
)
from portal.cli.traffic import rereadable

if TYPE_CHECKING:
    from cep.row_files import Conventions

commands = typer.Typer()


@commands.command()
def query(
    program: Annotated[Path, typer.Argument(metavar="FILE.ccl", show_default=False)],
    inputs: Annotated[
        list[str],
        typer.Option("--input", metavar="STREAM=ROWS...", help="A .jsonl or .csv file; - is standard input."),
    ],
    time_column: Annotated[str, typer.Option(metavar="COL", help="The column with each row's time.")],
    more_inputs: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="STREAM=ROWS")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The last instant.", show_default="the last row's time")
    ] = None,
    time_unit: TimeUnitOption = None,
    time_zone: TimeZoneOption = None,
    date_order: DateOrderOption = None,
    decimal_mark: DecimalMarkOption = None,
    encoding: EncodingOption = None,
    separator: SeparatorOption = None,
    header_line: HeaderLineOption = None,
    spaces: SpacesOption = None,
    columns: RenameOption = None,
) -> None:
    """Run a file's last SELECT over files of rows, and print a JSON object for each result."""
    import msgspec

    from cep.ccl import CclError
    from cep.offline import InputFile, run_offline

    conventions = conventions_of(
        time_unit,
        time_zone,
        date_order,
        decimal_mark,
        encoding,
        layout_of(separator, header_line, spaces, columns),
    )
    text = _program_text(program, conventions)
    with ExitStack() as stack:
        files = [
            InputFile(
                stream, name, stack.enter_context(stack.enter_context(rereadable(Path(name))).open("rb"))
            )
            for stream, name in _streams_and_files([*inputs, *(more_inputs or [])])
        ]
        encode_lines = msgspec.json.Encoder().encode_lines
        try:
            for results in run_offline(text, files, time_column, until, conventions, remark):
                sys.stdout.buffer.write(encode_lines(results))
                sys.stdout.buffer.flush()
        except CclError as error:
            raise BusboardError(f"{program}, line {error.line}: {error}") from None


def _program_text(path: Path, conventions: "Conventions") -> str:
    from cep.row_files.records import Text

    with rereadable(path) as copy, copy.open("rb") as file:
        return "".join(Text(file, str(path), conventions.charset).lines())


def _streams_and_files(arguments: list[str]) -> list[tuple[str, str]]:
    pairs = []
    for argument in arguments:
        stream, _, name = argument.partition("=")
        if not (stream and name):
            raise BusboardError(f"--input is {argument!r}; write STREAM=ROWS, such as Calls=calls.csv")
        pairs.append((stream, str(Path(name).expanduser())))
    if [name for _, name in pairs].count("-") > 1:
        raise BusboardError("--input names standard input twice; save the rows to a file")
    return pairs
