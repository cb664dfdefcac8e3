import pytest
import yaml

from portal.accounts.models import AuditEntry
from portal.buses.components import bridges_of
from portal.buses.models import Bus
from portal.configuration import sections
from portal.configuration.items import ConfigurationError, decode_text
from portal.core.encryption import SecretError
from tests.support.brokers.credentials import Identity
from tests.support.configuration import ADMIN, apply

pytestmark = pytest.mark.django_db

ORDERS = (
    'buses:\n  - {name: orders, kind: nats, url: "nats://127.0.0.1:4222", subjects: [">"], writable: true}\n'
)


def exported(name):
    return next(bus for bus in yaml.safe_load(sections.export(ADMIN))["buses"] if bus["name"] == name)


def test_apply_creates_then_updates_by_name_and_is_audited():
    results = [apply(text)["bus orders"] for text in (ORDERS, ORDERS, ORDERS.replace("true", "false"))]
    assert results == ["created", "unchanged", "changed"]
    assert [(entry.action, entry.detail) for entry in AuditEntry.objects.all()] == [
        ("change", "writable: true → false; from 1.yaml"),
        ("create", "from 1.yaml"),
    ]


def test_only_what_the_bridge_uses_restarts_it():
    revisions = []
    edits = (("", ""), ("true", "false"), (">", "a"), ("nats://", "tls://"))
    for text in (ORDERS.replace(*edit) for edit in edits):
        apply(text)
        revisions.append(bridges_of(Bus.objects.get(name="orders"))[0].revision)
    assert revisions[0] == revisions[1] == revisions[2] != revisions[3]


def test_secrets_are_encrypted_never_exported_and_survive_a_round_trip(tmp_path):
    identity = Identity(tmp_path, "client")
    apply(
        "buses: [{name: a, kind: nats, url: 'nats://u:hunter2@host', "
        "certificate_file: client.pem, key_file: client.key}]",
        folder=tmp_path,
    )
    stored = str([*Bus.objects.values(), *AuditEntry.objects.values()]) + sections.export(ADMIN)
    assert "hunter2" not in stored
    assert "PRIVATE KEY" not in stored
    assert set(apply(sections.export(ADMIN)).values()) == {"unchanged"}
    assert Bus.objects.get(name="a").stored_secrets() == {"password": "hunter2", "key": identity.key.strip()}
    apply("buses: [{name: a, kind: nats, url: host, password: '', key: ''}]")
    assert Bus.objects.get(name="a").encrypted_options == ""


def test_secret_can_be_named_by_a_variable(monkeypatch):
    apply("buses: [{name: a, kind: nats, url: host, token: 'env:BUS_TOKEN'}]")
    assert exported("a")["token"] == "env:BUS_TOKEN"
    with pytest.raises(SecretError, match="BUS_TOKEN is not set"):
        Bus.objects.get(name="a").transport()


def test_lost_key_is_explained(settings):
    apply("buses: [{name: a, kind: nats, url: host, token: t}]")
    settings.SECRET_KEY = "another"
    with pytest.raises(SecretError, match="another secret key"):
        Bus.objects.get(name="a").transport()


def test_wrong_key_removes_no_secret_until_one_is_given_again(settings):
    apply("buses: [{name: a, kind: nats, url: host, token: t}]")
    settings.SECRET_KEY = "another"
    for token in ("", ", token: (stored)"):
        with pytest.raises(ConfigurationError, match="another secret key"):
            apply(f"buses: [{{name: a, kind: nats, url: host{token}}}]")
    apply("buses: [{name: a, kind: nats, url: host, token: new}]")
    assert Bus.objects.get(name="a").stored_secrets() == {"token": "new"}


@pytest.mark.parametrize(
    "data",
    [
        ORDERS.replace("\n", "\r\n").encode("utf-8-sig"),
        ORDERS.encode("utf-16"),
        b"---\n# Our buses\n\nBuses:\n- Name: orders\n  Kind: NATS\n  URL: 127.0.0.1\n  Subjects: '>'\n"
        b"  Writable: Yes\n-\n---\n",
        b"buses:\n- {<<: &common {kind: nats, subjects: '>'}, name: orders, url: [127.0.0.1], writable: on}",
    ],
)
def test_file_as_people_save_it_gives_the_same_bus(data):
    apply(ORDERS)
    assert apply(decode_text(data, "file")) == {"bus orders": "unchanged"}


def test_values_stay_as_typed():
    apply("buses: [{name: no, kind: nats, url: host, user: 1.10, password: 0123}]")
    assert (exported("no")["user"], Bus.objects.get(name="no").stored_secrets()) == (
        "1.10",
        {"password": "0123"},
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "buses:\n- name: a\n  kind: nast",
            r"2.yaml, line 3: bus 'a': kind: 'nast' is not known; did you mean nats\?",
        ),
        ("buses: [{name: a, kind: nats}]", "url: this is required"),
        (
            "buses: [{name: a, kind: local, subject: x}]",
            r"subject: this key is not known; did you mean subjects\?",
        ),
        (
            "buses: [{name: a, kind: local, subjects: [a..b]}]",
            "subjects: subject 'a..b' has an empty element",
        ),
        ("buses: [{name: a, kind: local, writable: maybe}]", "'maybe' is neither true nor false"),
        ("buses: [{name: a/b, kind: local}]", "'a/b' is not a valid name"),
        ("buses: [{name: local, kind: nats, url: x}]", "keeps its kind"),
        ("buses: [{name: a, kind: nats, url: x, token: (stored)}]", "none stored"),
        ("buses: [{name: a, kind: nats, url: x, token: 'env:REDIS_URL'}]", "own secret"),
        ("buses: [{name: a, kind: nats, url: x, ca_file: ca.pem}]", "only `busboard apply` reads files"),
        ("buses: [{name: a, name: b}]", "given twice"),
        ("buses:\n- subjects: [>]", "line 2: this is not valid YAML"),
        ("buses:\n- name:\xa0a\n  kind: local", "has a no-break space"),
        pytest.param(
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
            + "*a40 : 1",
            "with its aliases written out",
            id="endless aliases",
        ),
        ("[a]: 1", "a key is a list"),
        ("buses: &a [*a]", "nested too deeply"),
        (r'"\ud800": 1', "this key is not known"),
        ("busses: []", r"did you mean buses\?"),
        ("version: 2", "upgrade"),
        ("- a", "expected keys with values"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
        (ORDERS, "also used at 1.yaml, line 2"),
    ],
)
def test_mistake_names_its_place_and_changes_nothing(text, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        apply(ORDERS, text)
    assert (list(Bus.objects.values_list("name", flat=True)), AuditEntry.objects.count()) == (["local"], 0)
