import pytest

from bus.correlation import answers
from bus.message import Message

DATA, ID = ("mqtt:correlation-data", "1"), ("correlation_id", "1")


@pytest.mark.parametrize(
    ("subject", "asked", "told", "expected"),
    [
        pytest.param("r", (), (), True, id="neither"),
        pytest.param("r", (DATA,), (), False, id="data-must-come-back"),
        pytest.param("r", (), (DATA,), False, id="data-of-another-request"),
        pytest.param("busboard-inbox/a/1", (DATA,), (), True, id="inbox-of-its-own"),
        pytest.param("r", (ID,), (), True, id="header-need-not-come-back"),
        pytest.param("r", (DATA, ID), (DATA, ("correlation_id", "2")), True, id="data-decides"),
    ],
)
def test_answers(subject, asked, told, expected):
    assert answers(Message(subject, headers=told), Message("ask", reply=subject, headers=asked)) is expected
