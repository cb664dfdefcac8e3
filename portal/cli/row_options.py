"""Options of the commands that read files."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from bus.text.encodings import Charset
    from bus.text.layouts import Layout
    from cep.row_files import Conventions

_UNSAID = "Where a file does not say"

EncodingOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of the files read, such as windows-1251.", show_default="detected"),
]
TimeUnitOption = Annotated[
    Literal["s", "ms", "us", "ns", "days"] | None,
    typer.Option(rich_help_panel=_UNSAID, help="Of numbers in the time column; days are a spreadsheet's."),
]
TimeZoneOption = Annotated[
    str | None, typer.Option(metavar="ZONE", rich_help_panel=_UNSAID, help="Such as UTC or Europe/Zurich.")
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option(rich_help_panel=_UNSAID, help="Settles 01/02/2026.")
]
DecimalMarkOption = Annotated[
    Literal["point", "comma"] | None, typer.Option(rich_help_panel=_UNSAID, help="Settles 1,234.")
]
SeparatorOption = Annotated[
    str | None,
    typer.Option(metavar="SIGN", rich_help_panel=_UNSAID, help="comma, semicolon, tab, bar, or the sign."),
]
HeaderLineOption = Annotated[
    int | None, typer.Option(metavar="N", rich_help_panel=_UNSAID, help="The line with the columns' names.")
]
SpacesOption = Annotated[
    Literal["keep", "trim"] | None,
    typer.Option(rich_help_panel=_UNSAID, help="Those around cells without quotes."),
]
RenameOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=COLUMN",
        rich_help_panel=_UNSAID,
        help="Reads COLUMN, or #3 for the third, as NAME; without NAME, leaves it out.",
    ),
]


def layout_of(
    separator: str | None,
    header_line: int | None,
    spaces: Literal["keep", "trim"] | None,
    columns: list[str] | None = None,
) -> "Layout":
    from bus.text.layouts import Layout

    return Layout(separator, header_line, spaces, columns or (), remark)


def charset_of(encoding: str | None) -> "Charset":
    from bus.text.encodings import Charset

    return Charset(encoding, remark)


def conventions_of(
    time_unit: str | None,
    time_zone: str | None,
    date_order: str | None,
    decimal_mark: str | None,
    encoding: str | None,
    layout: "Layout",
) -> "Conventions":
    from cep.row_files import Conventions, DateOrder, DecimalMark, TimeUnit
    from cep.row_files.dates import zone_named

    return Conventions(
        zone_named(time_zone) if time_zone else None,
        DecimalMark(decimal_mark) if decimal_mark else None,
        DateOrder(date_order) if date_order else None,
        TimeUnit(time_unit) if time_unit else None,
        charset_of(encoding),
        layout=layout,
    )


def remark(text: str) -> None:
    typer.echo(f"busboard: note: {text}", err=True)
