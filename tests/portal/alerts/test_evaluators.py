import pytest

from bus.errors import BusboardError
from portal.alerts.models import Rule, RuleState
from portal.alerts.rules.evaluators import StoredEvaluator


@pytest.mark.django_db
def test_rule_that_is_deleted_while_it_starts_stores_nothing():
    with pytest.raises(BusboardError, match="rule gone has been changed or deleted"):
        StoredEvaluator(Rule(pk=10**6, name="gone"), None)
    assert not RuleState.objects.filter(rule=10**6).exists()
