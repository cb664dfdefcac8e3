"""The order in which incidents get their evidence."""

import pytest

from portal.alerts.incidents import evidence
from portal.alerts.models import Incident, Rule
from tests.support.configuration import apply

pytestmark = pytest.mark.django_db


def test_neither_a_storm_nor_a_failure_holds_up_another_rule(monkeypatch):
    rules = ", ".join(f"{{name: {name}, stream: S, set: a > 0}}" for name in ("storm", "broken", "calm"))
    apply(f"{{streams: [{{name: S, columns: {{a: long}}}}], rules: [{rules}]}}")
    for number, name in enumerate(["storm"] * 3 + ["broken", "calm"]):
        rule = Rule.objects.get(name=name)
        known = {"rule": rule, "rule_name": name, "source": rule.source, "key": "{}", "key_id": number}
        Incident.objects.create(**known, since_us=1, set_us=1, matched_us=1, wants_evidence=True)
    turns = []

    async def search(source, collectors):
        turns.append(collectors[0].incident.rule_name)
        if turns[-1] == "broken":
            raise KeyError("a")
        return True

    monkeypatch.setattr(evidence, "_search", search)
    monkeypatch.setattr(evidence, "_INCIDENTS_AT_ONCE", 1)
    evidence.save_evidence()
    assert turns[3:] == ["storm", "storm"]
    assert not Incident.objects.filter(wants_evidence=True).exists()
    assert Incident.objects.get(rule_name="broken").evidence_note.startswith("None was saved")
