"""Secrets of every kind work with any letters, and appear in no error, log, notice, audit entry or finding."""

import base64
import hmac
import json
import logging
import socketserver
import threading
from urllib.parse import quote

import pytest
from aiosmtpd.smtp import AuthResult
from asgiref.sync import async_to_sync

from bus.errors import BusboardError
from bus.redaction import without_secrets
from cep.rules import Action, ActionParameter
from portal.accounts.models import AuditEntry
from portal.alerts.actions import catalogue
from portal.alerts.models import Destination
from portal.alerts.notices.destinations import send_test
from portal.buses.connection_test import try_connection
from portal.buses.models import Bus
from portal.client.http import Api
from portal.configuration import sections
from portal.core.logs import JsonFormatter, TextFormatter
from portal.operations.doctor.buses import check_buses
from portal.operations.stored_secrets import stored_secrets
from portal.programs.formats.rows import select_rows
from portal.programs.references import rows_from
from tests.support.configuration import ADMIN, apply
from tests.support.peers.receivers import MailReceiver, Webhook

pytestmark = pytest.mark.django_db

# Whichever way it is escaped, the mark stays readable.
MARK = "Zq7mark"
SECRET = f"pä密{MARK}'\\"


def assert_clean(text):
    assert MARK.lower() not in text.lower()
    assert base64.b64encode(SECRET.encode()).decode() not in text


class Parrot(socketserver.BaseRequestHandler):
    """Answers whatever it is told with an error that repeats it."""

    def handle(self):
        self.request.sendall(self.server.greeting)
        if heard := self.request.recv(65536):
            self.request.sendall(b"-ERR '" + heard.replace(b"\r\n", b" ") + b"'\r\n")
            self.request.recv(65536)


@pytest.fixture
def parrot(started):
    def start(greeting=b""):
        server = started(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Parrot))
        server.greeting, server.daemon_threads = greeting, True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return f"127.0.0.1:{server.server_address[1]}"

    servers = []
    yield start
    for server in servers:
        server.shutdown()


class Mailbox(MailReceiver):
    """Offers one way to log in, and repeats a password that it refuses."""

    def __init__(self, mechanism, password):
        self.password = password.encode()
        others = {"PLAIN", "LOGIN", "CRAM-MD5"} - {mechanism}
        super().__init__(authenticator=self.check, auth_require_tls=False, auth_exclude_mechanism=others)

    def check(self, server, session, envelope, mechanism, given):
        if given == ("sü".encode(), self.password):
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 not {given.password[:-1]}")

    async def auth_CRAM__MD5(self, server, arguments):
        answer = await server.challenge_auth(b"<1@test>")
        expected = f"sü {hmac.new(self.password, b'<1@test>', 'md5').hexdigest()}"
        return AuthResult(success=answer == expected.encode(), handled=False)

    def section(self, password):
        return self.settings | {"security": "none", "user": "sü", "password": password}


@pytest.mark.parametrize("mechanism", ["PLAIN", "LOGIN", "CRAM-MD5"])
def test_mail_login_may_hold_any_letter(started, mechanism):
    server = started(Mailbox(mechanism, SECRET))

    def outcome(password):
        destination = {"name": "d", "action": "email", "params": {"to": "a@example.com"}}
        apply(json.dumps({"smtp": server.section(password), "destinations": [destination]}))
        return send_test(Destination.objects.get()).error

    assert outcome(SECRET) == ""
    refusal = outcome(f"{SECRET}2")
    assert "refused the login with 535" in refusal
    assert_clean(refusal)
    assert len(server.mails) == 1


def test_webhooks_secret_may_hold_any_letter(started):
    hook = started(Webhook())
    params = {"url": hook.url, "authorization": f"Bearer {SECRET}"}
    apply(json.dumps({"destinations": [{"name": "d", "action": "webhook", "params": params}]}))
    assert send_test(Destination.objects.get()).error == ""
    assert hook.requests[0]["Authorization"].encode("latin-1").decode() == f"Bearer {SECRET}"


class Clumsy(Action):
    name = "clumsy"
    parameters = (ActionParameter("key", secret=True),)

    def perform(self, notice, params):
        try:
            params["key"].encode("ascii")
        except UnicodeError as error:
            logging.getLogger("clumsy").exception("%r %a %s", error, params, json.dumps(params))
            raise ValueError(params["key"].encode(), quote(params["key"])) from error


@pytest.mark.parametrize("formatter", [TextFormatter, JsonFormatter])
@pytest.mark.parametrize("from_variable", [False, True])
def test_nothing_that_fails_tells_a_secret(started, parrot, monkeypatch, caplog, formatter, from_variable):
    monkeypatch.setitem(catalogue().actions, "clumsy", Clumsy)
    monkeypatch.setattr("bus.redaction._known", {})
    caplog.handler.setFormatter(formatter())
    caplog.set_level("CRITICAL", "mail.log")  # the test's own mail server
    caplog.set_level("DEBUG")

    def given(name, value):
        monkeypatch.setenv(name, value)
        return f"env:{name}" if from_variable else value

    silent, nats = parrot(), parrot(b'INFO {"auth_required": true, "max_payload": 1000}\r\n')
    login, in_url = {"user": "u", "password": given("PASSWORD", SECRET)}, quote(SECRET, safe="")
    actions = {
        "email": {"to": "a@example.com"},
        "webhook": {"url": f"http://{silent}", "authorization": given("HEADER", f"Bearer {SECRET}")},
        "apprise": {"url": given("CHAT", f"json://u:{in_url}@{silent}")},
        "clumsy": {"key": login["password"]},
    }
    transport = {"kind": "redis", "url": silent, **login}
    configuration = {
        "buses": [
            {"name": "nats", "kind": "nats", "url": nats, **login},
            {"name": "token", "kind": "nats", "url": nats, "token": login["password"]},
            *({"name": kind, "kind": kind, "url": silent, **login} for kind in ("mqtt", "redis")),
        ],
        "smtp": started(Mailbox("PLAIN", "another")).section(login["password"]),
        "destinations": [{"name": name, "action": name, "params": each} for name, each in actions.items()],
        "databases": [{"name": "db", "url": given("DB", f"postgresql://u:{in_url}@{silent}/db")}],
        "programs": [{"name": "p", "kind": "subscriber", "subject": "a", "transport": transport}],
        "sign_on": [
            {"name": "s", "issuer": f"http://{silent}", "client_id": "c", "default_role": "viewer"}
            | {"client_secret": login["password"]}
        ],
    }
    apply(json.dumps(configuration))
    told = [sections.export(ADMIN), list(stored_secrets())]
    for destination in Destination.objects.all():
        told.append(outcome := send_test(destination))
        assert outcome.error
    for bus in Bus.objects.exclude(kind="local"):
        told.append(steps := async_to_sync(try_connection)(bus))
        assert not steps[-1].ok
    with pytest.raises(BusboardError) as refusal:
        rows_from("db", "SELECT 1")
    told += [refusal.value, list(check_buses(has_redis=False)), list(AuditEntry.objects.values())]
    assert "Traceback" in caplog.text
    for each in (*told, caplog.text):
        assert_clean(str(each))


@pytest.mark.parametrize("password", [f"%{MARK}", f"a@{MARK}", f"{MARK}/a"])
def test_database_url_that_libpq_misreads_is_not_quoted(password):
    with pytest.raises(BusboardError, match="write @ as %40") as refusal:
        select_rows(f"postgresql://u:{password}@127.0.0.1/db", "SELECT 1")
    assert_clean(str(refusal.value))


@pytest.mark.parametrize(
    ("url", "token"), [(f"http://u:{MARK}@127.0.0.1", "t"), ("http://127.0.0.1", f"{MARK}\na")]
)
def test_python_client_quotes_no_login(url, token):
    with pytest.raises(BusboardError) as refusal:
        Api(url, token, 0)
    assert_clean(str(refusal.value))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("REDIS_URL", f"redis://:{MARK}%21@host"),
        ("REDIS_URL", f"redis+sentinel://one/main?sentinel_password={MARK}%21"),
        ("DATABASE_URL", f"postgres://u:{MARK}!@host/db"),
        ("BUSBOARD_SECRET_KEY", f"{MARK}!"),
        ("BUSBOARD_STORAGE_OPTIONS", json.dumps({"secret_key": f"{MARK}!"})),
    ],
)
def test_busboards_own_secrets_are_hidden(monkeypatch, variable, value):
    monkeypatch.setattr("bus.redaction._known", {})
    monkeypatch.setenv(variable, value)
    assert without_secrets(f"not {MARK}!") == "not ***"
    assert_clean(without_secrets(value))
