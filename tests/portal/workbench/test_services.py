"""Lists and comparisons through their services, the YAML and the admin."""

import msgspec
import pytest

from bus.comparison import Rules
from bus.errors import BusboardError
from bus.message import Message
from portal.accounts.models import AuditEntry, User
from portal.accounts.roles import Principal, Role
from portal.configuration.items import ConfigurationError
from portal.configuration.plans import LossError, StaleError, Terms
from portal.configuration.sections import export
from portal.core.errors import ForbiddenError
from portal.workbench.comparisons import compare
from portal.workbench.drafts import CompareRequest, draft_of
from portal.workbench.services import COMPARISONS, LISTS, list_messages, save_comparison, save_list
from portal.workbench.specs import ComparisonSpec
from tests.support.configuration import ADMIN, apply, planned, shown_form

pytestmark = pytest.mark.django_db

OLGA = Principal("olga", Role.OPERATOR)
YAML = """
lists: [{name: a, messages: '{"subject": "a", "fields": {"id": 1, "px": 5.0}}'}]
comparisons: [{name: a, ignore: id, tolerances: [{path: px, absolute: 0.5}]}]
"""


def test_yaml_defines_lists_and_rules():
    apply(YAML)
    left = [draft_of(Message("a", b'{"id": 2, "px": 5.25}'))]
    assert [each.path for each in compare(CompareRequest(left=left, right="a")).differences] == ["id", "px"]
    assert compare(CompareRequest(left=left, right="a", rules="a")).total == 0
    assert set(apply(export(ADMIN)).values()) == {"unchanged"}
    assert LISTS.named("a").version == 1
    assert compare(CompareRequest(left=left, right="a", rules="a")).total == 0


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("lists: [{name: a, messages: '{'}]", "list 'a': messages: "),
        ("lists: [{name: a, messages_file: a.jsonl}]", "only `busboard apply` reads files"),
        ("comparisons: [{name: a, tolerances: [{absolute: -1}]}]", "give a number of 0 or more"),
        ("comparisons: [{name: a, patterns: [{path: id, pattern: '('}]}]", "cannot be read"),
        ("comparisons: [{name: a, ignor: id}]", "did you mean ignore"),
    ],
)
def test_mistake_names_its_line(text, problem):
    with pytest.raises(ConfigurationError, match=f"1.yaml, line 1.*{problem}"):
        apply(text)


def test_list_comes_from_a_file(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"subject": "filed", "fields": {}}\n')
    apply("lists: [{name: a, messages_file: a.jsonl}]", folder=tmp_path)
    assert [each.subject for each in list_messages("a")] == ["filed"]


@pytest.mark.parametrize("size", [1, 300_000])
def test_export_and_the_admins_form_keep_a_lists_messages(client, size):
    messages = [Message("a", b"x" * size)]
    row = save_list(OLGA, "a", messages).step.row
    assert len(export(ADMIN)) < 10_000
    assert apply(export(ADMIN))["list a"] == "unchanged"
    client.force_login(User.objects.create(username="boss", role="admin"))
    client.post(f"/admin/workbench/messagelist/{row.pk}/change/", {"owner": "sue"})
    assert (LISTS.named("a").owner, list_messages("a")) == ("sue", messages)


def test_list_is_saved_over_only_the_version_that_was_read():
    save_list(OLGA, "a", [Message("a")], Terms(version=""))
    for name, version, what in [
        ("a", "", "exists already"),
        ("a", "2", "saved by olga"),
        ("b", "1", "deleted"),
    ]:
        with pytest.raises(StaleError, match=what):
            save_list(OLGA, name, [], Terms(version=version))
    with pytest.raises(ForbiddenError):
        save_list(Principal("vic", Role.VIEWER), "a", [])
    with pytest.raises(BusboardError, match="not a valid name"):
        save_list(OLGA, "-", [])
    row = save_list(ADMIN, "a", [Message("b")], Terms(version="1")).step.row
    assert (row.owner, row.version, row.count) == ("olga", 2, 1)


def test_list_that_is_created_again_never_has_an_earlier_version():
    seen = []
    for _ in range(3):
        seen += [save_list(OLGA, "a", [Message(subject)]).step.version for subject in "abc"]
        LISTS.delete_named(OLGA, "a")
    assert len(set(seen)) == 9


@pytest.mark.parametrize("size", [1, 300_000])
def test_plan_counts_the_messages_that_a_list_loses(size):
    save_list(OLGA, "a", [Message(subject, b"x" * size) for subject in "abc"])
    shorter = """lists: [{name: a, messages: '{"subject": "z"}'}]"""
    with pytest.raises(LossError, match="list a loses 2 of its 3 messages"):
        apply(shorter)
    assert len(list_messages("a")) == 3
    assert list(map(str, planned(shorter, drop_data=True).effects)) == ["list a: this replaces 1 message"]


def test_admin_edits_comparison_rules(client):
    row = save_comparison(
        OLGA, "a", {"patterns": [{"path": "id", "pattern": "A-[0-9]+"}], "compare_headers": False}
    ).step.row
    client.force_login(User.objects.create(username="boss", role="admin"))
    address = f"/admin/workbench/comparisonrules/{row.pk}/change/"
    form = shown_form(client, address)
    assert b"did you mean absolute" in client.post(address, form | {"tolerances": "- {absolut: 1}"}).content
    client.post(address, form | {"ignore": "sent_at"})
    assert COMPARISONS.named("a").settings == row.settings | {"ignore": ["sent_at"]}
    assert AuditEntry.objects.first().detail == "ignore: none → sent_at"


def test_spec_has_every_comparison_rule():
    assert ComparisonSpec(name="a").model_dump(exclude={"name"}) == msgspec.json.decode(
        msgspec.json.encode(Rules())
    )
