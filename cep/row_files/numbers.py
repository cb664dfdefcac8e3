"""Numbers as spreadsheets write them."""

import re

from cep.row_files.conventions import DecimalMark

_GROUPING = " '’\u00a0\u202f"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{other}{_GROUPING}])\d{{3}}(?:\1\d{{3}})*"
    return re.compile(
        rf"[-+−]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII
    )


_SPELLINGS = {
    DecimalMark.POINT: (_pattern(".", ","), str.maketrans("−", "-", "," + _GROUPING)),
    DecimalMark.COMMA: (_pattern(",", "."), str.maketrans("−,", "-.", "." + _GROUPING)),
}


_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，＋－", "0123456789.,+-")


def half_width(text: str) -> str:
    """East Asian keyboards type digits of their own."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def plain_number(text: str, mark: DecimalMark) -> str | None:
    """The number with a decimal point and no grouping, or None if it is no number under this mark."""
    pattern, table = _SPELLINGS[mark]
    text = half_width(text)
    return text.translate(table) if pattern.fullmatch(text) else None


def with_leading_minus(text: str) -> str:
    """Accounts write (3.5) or 3.5-. Only in a column that is known to hold numbers is that no code."""
    if text[-1:] == "-":
        return f"-{text[:-1]}"
    return f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text
