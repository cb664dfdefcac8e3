import pytest

from bus.text.csv import find_header, rows_below


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        pytest.param("Subject\n\nsubject;text\na;b\n", [(4, ["a", "b"])], id="a-title-like-a-column"),
        pytest.param(
            "subject,text\na,x|subject|y|z\n", [(2, ["a", "x|subject|y|z"])], id="data-like-a-header"
        ),
        pytest.param(
            'subject,text\na,"b\n\ufeffc"\nd,e',
            [(2, ["a", "b\n\ufeffc"]), (4, ["d", "e"])],
            id="a-mark-in-a-cell",
        ),
        pytest.param(
            'subject,text\na,5"\n\ufeffsubject,text\nb,c\x1a',
            [(2, ["a", '5"']), (4, ["b", "c"])],
            id="joined",
        ),
        pytest.param("subject,text\n# why\n,\na,b \n", [(4, ["a", "b "])], id="comment-and-empty-row"),
    ],
)
def test_the_rows_below_the_header(text, rows):
    lines = text.splitlines(keepends=True)
    assert list(rows_below(find_header(lines, ["subject"]), lines)) == rows
