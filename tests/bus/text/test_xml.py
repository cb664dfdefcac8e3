import pytest

from bus.text.encodings import TextError
from bus.text.xml import Doctype, read_tree


def test_lines_count_from_the_start_of_the_text():
    root, lines = read_tree(
        '\ufeff\n\n<?xml version="1.0" encoding="UTF-16"?><a>\n<b>é</b></a>', Doctype.REFUSED
    )
    assert (lines[root], lines[root[0]], root[0].text) == (3, 4, "é")


@pytest.mark.parametrize("doctype", Doctype)
@pytest.mark.parametrize(
    "text", ['<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', '<!DOCTYPE a SYSTEM "a.dtd"><a>&e;</a>']
)
def test_no_entity_is_expanded_or_dropped(text, doctype):
    with pytest.raises(TextError, match=r"DOCTYPE|entity"):
        read_tree(text, doctype)


def test_a_wrong_closing_tag_names_the_open_one():
    with pytest.raises(TextError, match="close <b> of line 2 first") as raised:
        read_tree("<a>\n<b>\n</a>", Doctype.REFUSED)
    assert raised.value.line == 3
