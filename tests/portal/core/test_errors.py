import pytest
from django.db import DataError, IntegrityError, OperationalError

from portal.core.http.problems import describe


def test_value_that_the_database_refuses_is_no_outage():
    assert describe(DataError("text fields cannot contain NUL"))[0] == 422
    assert describe(IntegrityError("duplicate key value"))[0] == 409
    assert describe(OperationalError("connection refused"))[0] == 503


@pytest.mark.parametrize(
    ("body", "cause"),
    [(rb'{"ccl": "\ud800"}', "surrogates"), (b'{"ccl": NaN}', "float"), (b'{"ccl"', "column 7")],
)
def test_body_that_is_not_json_is_refused_with_the_cause(installation, body, cause):
    response = installation.api.post("/query/check", content=body)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)
