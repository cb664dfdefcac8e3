import pytest
from django.db import connection, connections, transaction

from portal.buses.models import Bus
from portal.core.db.connections import limit_transactions, one_moment
from portal.core.db.sql import paged
from tests.support.settings import ON_POSTGRESQL


@pytest.mark.django_db
@pytest.mark.parametrize("size", [1, 3, 8, 100])
def test_pages_give_every_row_once_and_in_order(size, django_assert_num_queries):
    Bus.objects.bulk_create(Bus(name=f"paged{n}", partitions=n % 3) for n in range(8))
    rows = (
        Bus.objects.filter(name__startswith="paged")
        .order_by("-partitions", "pk")
        .values_list("partitions", "pk")
    )
    with django_assert_num_queries(8 // size + 1):
        found = list(paged(rows, tuple, size))
    assert found == list(rows)


@pytest.mark.django_db(transaction=True, serialized_rollback=True)
@pytest.mark.skipif(not ON_POSTGRESQL, reason="a setting of PostgreSQL's")
def test_idle_limit_holds_in_each_transaction_and_is_left_in_no_session(monkeypatch):
    def limit():
        with connection.cursor() as cursor:
            cursor.execute("SHOW idle_in_transaction_session_timeout")
            return cursor.fetchone()[0]

    monkeypatch.setattr(connections["default"], "execute_wrappers", [])
    limit_transactions(connection)
    for block in (transaction.atomic, one_moment):
        with block():
            assert limit() == "30s"
        assert limit() == "0"
