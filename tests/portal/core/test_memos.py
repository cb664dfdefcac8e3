import asyncio

import pytest
from django.db import transaction

from portal.core.db.memos import Memo, Speculation
from portal.core.db.shared_reads import SharedRead
from portal.runtime.models import Purge


@pytest.mark.django_db
def test_memo_is_worked_out_again_exactly_when_its_rows_have_changed():
    inner = Memo(lambda: list(Purge.objects.filter(owner="a").values_list("patterns", flat=True)))
    outer = Memo(lambda: [inner()])
    inner()
    first = outer()
    Purge.objects.create(owner="another", patterns=0)
    assert outer() is first
    Purge.objects.create(owner="a", patterns=1)
    assert outer() == [[1]]
    with transaction.atomic():
        Purge.objects.update(patterns=2)  # which sends no signal
        assert outer() == [[2]]
        transaction.set_rollback(True)
    assert outer() == [[1]]


async def test_tasks_share_only_a_read_that_began_after_they_asked():
    read = SharedRead(iter(range(10)).__next__)
    assert await asyncio.gather(*(read() for _ in range(50))) == [0] * 50
    assert await read() == 1


async def test_work_on_what_has_changed_meanwhile_is_done_again():
    worked_on, speculation = [], Speculation(iter([1, 1, 2]).__next__)

    async def double(value):
        worked_on.append(value)
        return 2 * value

    assert [await speculation(double) for _ in range(3)] == [2, 2, 4]
    assert worked_on == [1, 1, 1, 2]
