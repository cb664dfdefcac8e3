import csv
import io
from random import Random

import pytest

from bus.errors import BusboardError
from bus.text.layouts import Layout


def read(text, expected=(), layout=None):
    """The rows by their columns' names, or the doubt."""
    layout, lines = layout or Layout(), list(io.StringIO(text, newline=""))
    header = layout.find(lines, "a.csv", expected)
    if header.doubt:
        return header.doubt
    names = layout.names(header.cells, "a.csv")
    rows = layout.rows(header, names, lines, "a.csv")
    return [{name: cell for name, cell in zip(names, row, strict=False) if name} for _, row in rows]


def table(names, *rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


ORDERS = table(("sym", "qty"), ("A", "1"), ("B", "2"))
FIX = "8=FIX.4.2|35=D|55=ABC"


@pytest.mark.parametrize("is_expected", [True, False])
@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sym,qty,\nA,1,check this\nB,2,\n", ORDERS),
        ("sym,qty,\nA,1,check this\n", ORDERS[:1]),
        ("sym,qty,\nA,1,\n,,check this\nB,2,\n", ORDERS),
        (f"id,fix\n1,{FIX}\n2,{FIX}\n", table(("id", "fix"), ("1", FIX), ("2", FIX))),
        (f"fix\n{FIX}\n{FIX}\n", table(["fix"], [FIX], [FIX])),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", table(("id", "tags"), ("1", "a;b;c"), ("2", "d;e;f"))),
        ('sym,"unit\r\nprice"\nA,1\n', table(("sym", "unit price"), ("A", "1"))),
        (",sym,qty\n0,A,1\n1,B,2\n", ORDERS),
        ("sym;to\nA;x,y,z\nB;x,y,z\n", table(("sym", "to"), ("A", "x,y,z"), ("B", "x,y,z"))),
        ("Symbols of March\n\nsym\nA\nB\n", table(["sym"], "A", "B")),
        ("Orders,,\n,,\nsym,qty,\nA,1,\nB,2,x\n", ORDERS),
        ("Orders, March\nsym;qty\nA;1\nB;2\n", ORDERS),
        ('"Orders\nsym,qty\nA,1\nB,2\n', ORDERS),
        ("Report,Orders\n\nsym,qty\nA,1\nB,2\n", ORDERS),
        ("# by us, today\nsym,qty\n# why\n,\nA,1\n\ufeffsym,qty\nB,2\x1a", ORDERS),
        ("Sym\n\nsym;qty\nA;1\nB;2\n", ORDERS),
        ("sym, qty\nA, 1\nB , 2\n", ORDERS),
        ("sym,qty\nA, 1\nB, 2\n", ORDERS),
        ('sym, to\nA, " x, y"\n', table(("sym", "to"), ("A", " x, y"))),
        ("sym,to\n A , x\nB,  \n", table(("sym", "to"), (" A ", " x"), ("B", "  "))),
        ("sym,to\na,x|sym|y|z\n", table(("sym", "to"), ("a", "x|sym|y|z"))),
        ('sym,to\na,"b\n\ufeffc"\nd,5"', table(("sym", "to"), ("a", "b\n\ufeffc"), ("d", '5"'))),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_the_rows_of_a_layout(text, rows, is_expected):
    assert read(text, list(rows[0]) if is_expected else ()) == rows


@pytest.mark.parametrize(
    ("text", "doubt", "answer", "rows"),
    [
        (
            "Orders,March\nsym,qty\nA,1\nB,2\n",
            "line 1 ('Orders,March') or line 2",
            {"header_line": 2},
            ORDERS,
        ),
        ("a,b;c\nd,e;f\n", "commas or by semicolons", {"separator": "semicolon"}, [{"a,b": "d,e", "c": "f"}]),
        ("Of,March\nBy,us\n\nsym,qty\nA,1\nB,2\n", "or line 4", {"header_line": 4}, ORDERS),
        ("Watch list\nsym\nA\nB\n", "or line 2 ('sym')", {"header_line": 2}, table(["sym"], "A", "B")),
        ("Prices\npx\n1\n2\n", "line 1 ('Prices') or line 2", {"header_line": 2}, table(["px"], "1", "2")),
    ],
)
def test_a_doubt_is_named_and_can_be_settled(text, doubt, answer, rows):
    assert doubt in read(text)
    assert read(text, layout=Layout(**answer)) == read(text, list(rows[0])) == rows


@pytest.mark.parametrize("title", ["Symbols", "Sym", "Symbols, by us"])
def test_an_expected_name_tells_a_single_column_from_its_title(title):
    assert read(f"{title}\nsym\nA\nB\n", ["sym", "qty"]) == table(["sym"], "A", "B")


def test_columns_are_renamed_and_what_is_left_out_is_counted():
    layout = Layout(spaces="trim", columns=["sym=#1", "qty=amount", "=x"])
    assert read("Orders\n,Amount,qty,x,\n A ,1,7,7,\n# why\nB,2,7,7,see\n", layout=layout) == ORDERS
    assert layout.read_as == {"#1": "sym", "Amount": "qty", "qty": "", "x": "", "#5": ""}
    assert layout.notes == [
        "a.csv: the header is line 2, and what is above it is left out",
        "a.csv: comments and repeats of the header are left out (1, the first on line 4)",
        "a.csv: the cells of column #5, which has no name, are left out (1, the first on line 5)",
    ]
    with pytest.raises(BusboardError, match="no column 'px'; its columns are sym, qty"):
        read("sym,qty\n", layout=Layout(columns=["qty=px"]))


VALUES = ["A", "buy", " padded ", "x,y,z", "x;y;z", "a|b|c|d", FIX, "1,5", "two\nlines", 'a "b"', "7", "\tq"]
TITLES = [["Orders"], ["Orders of March, by desk"], ["Orders; draft"], ["Printed", "2026-03-08"]]


def test_any_layout_gives_the_clean_rows_or_a_question():
    random, answered = Random(18), 0
    for _ in range(500):
        names = random.sample(["sym", "side", "unit price", "fix", "note"], random.randint(1, 4))
        rows = [[random.choice(VALUES) for _ in names] for _ in range(random.randint(1, 5))]
        if has_numbers := len(names) > 1 and random.random() < 0.7:
            rows = [[str(at), *row[1:]] for at, row in enumerate(rows)]
        grid = [[name.replace(" ", random.choice(" \n")) for name in names], *map(list, rows)]
        if random.random() < 0.3:
            grid = [[*row, ""] for row in grid]
            random.choice(grid[1:])[-1] = "check this"
        if random.random() < 0.3:
            grid = [[str(at) if at else "", *row] for at, row in enumerate(grid)]
        if random.random() < 0.4:
            titles = [random.choice(TITLES), *[[]] * random.randint(0, 1)]
            width = len(grid[0]) * random.randint(0, 1)
            grid = [title + [""] * (width - len(title)) for title in titles] + grid
        saved = io.StringIO()
        separator = random.choice(",;\t|") if len(names) > 1 else ","
        csv.writer(saved, delimiter=separator, lineterminator="\n").writerows(grid)
        text, clean = saved.getvalue(), table(names, *rows)
        assert read(text, names) == clean, text
        # Without names, a file of nothing but words does not show where its header is.
        if has_numbers:
            found = read(text)
            assert found == clean or "choose the" in found, text
            answered += found == clean
    assert answered > 230
