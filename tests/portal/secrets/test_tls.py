"""Every TLS connection takes an ordinary private CA, and refuses another CA and another host's name."""

import asyncio
import json
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack

import pytest

from bus.errors import BusboardError
from bus.redis.client import open_blocking_redis
from bus.transports.listener import connected
from bus.transports.nats import durable
from portal.alerts.models import Destination
from portal.alerts.notices.destinations import send_test
from portal.client.http import Api
from portal.client.transports import open_transport
from portal.programs.formats.rows import select_rows
from tests.support.brokers.credentials import Identity
from tests.support.configuration import apply
from tests.support.peers.openid import Provider
from tests.support.peers.receivers import MailReceiver, Webhook
from tests.support.peers.tls import make_python_strict
from tests.support.servers import (
    MosquittoServer,
    NatsServer,
    PostgresServer,
    RedisServer,
    Server,
    free_port,
    program,
)

pytestmark = pytest.mark.django_db


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.ca, self.other_ca = (Identity(folder, name, ordinary=True) for name in ("ca", "other"))
        server = Identity(folder, "server", self.ca, ordinary=True)
        self.certificate, self.key = server.certificate_file, server.key_file
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.certificate, self.key)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def check(site, monkeypatch):
    """`attempt` takes a host and a CA's file, and returns or raises why it failed."""
    make_python_strict(monkeypatch.setattr)
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)

    def outcome(attempt, host, ca):
        monkeypatch.setenv("SSL_CERT_FILE", str(ca.certificate_file))
        try:
            return attempt(host, ca.certificate_file)
        except BusboardError as error:
            return str(error)

    def check(attempt):
        assert not outcome(attempt, "127.0.0.1", site.ca)
        assert "certificate" in outcome(attempt, "127.0.0.1", site.other_ca)
        assert "certificate" in outcome(attempt, "localhost", site.ca)

    return check


@pytest.fixture(scope="module")
def redis_ports(site):
    """Of a Redis and of its Sentinel."""
    tls = {
        "tls-cert-file": site.certificate,
        "tls-key-file": site.key,
        "tls-ca-cert-file": site.ca.certificate_file,
    }
    tls |= {"tls-auth-clients": "no", "tls-replication": "yes"}
    port, sentinel = free_port(), Server(site.folder)
    settings = tls | {"tls-port": port, "requirepass": "pässwört"}
    arguments = [str(each) for name, value in settings.items() for each in (f"--{name}", value)]
    file = site.folder / "sentinel.conf"
    file.write_text(
        "".join(f"{name} {value}\n" for name, value in tls.items())
        + f"bind 127.0.0.1\nport 0\ntls-port {sentinel.port}\n"
        f"sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main pässwört\n"
    )
    sentinel.command = lambda: [program("redis-server", "valkey-server"), file, "--sentinel"]
    with ExitStack() as stack:
        stack.enter_context(RedisServer(site.folder, arguments=arguments))
        stack.enter_context(sentinel)
        yield port, sentinel.port


@pytest.fixture(scope="module")
def postgres(site):
    server = PostgresServer(site.folder)
    for source, name in ((site.certificate, "server.crt"), (site.key, "server.key")):
        copy = shutil.copy(source, server.folder / "data" / name)
        copy.chmod(0o600)
        if server.user:
            shutil.chown(copy, server.user)
    with (server.folder / "data/postgresql.conf").open("a") as file:
        file.write("ssl = on\n")
    with server:
        yield server


def own_connections(**environment):
    """What each of a process's clients says of its server: empty if it connects."""
    command = [sys.executable, "-m", "tests.support.peers.tls"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("through_sentinel", [False, True])
def test_busboards_own_redis_and_database(site, redis_ports, postgres, through_sentinel):
    def outcomes(host, ca):
        login = f":p%C3%A4ssw%C3%B6rt@{host}"
        url = (
            f"rediss+sentinel://{login}:{redis_ports[1]}/main"
            if through_sentinel
            else f"rediss://{login}:{redis_ports[0]}"
        )
        return own_connections(
            REDIS_URL=f"{url}/0?ssl_ca_certs={ca.certificate_file}",
            DATABASE_URL=f"{postgres.url.replace('127.0.0.1', host)}?sslmode=require",
            SSL_CERT_FILE=str(ca.certificate_file),
        )

    assert outcomes("127.0.0.1", site.ca) == dict.fromkeys(
        ("blocking", "async", "channels", "celery", "sql"), ""
    )
    for host, ca in (("127.0.0.1", site.other_ca), ("localhost", site.ca)):
        for client, outcome in outcomes(host, ca).items():
            assert "certificate" in outcome, client


def test_celery_verifies_with_no_setting_in_the_url(site, redis_ports):
    url = f"rediss://:pässwört@127.0.0.1:{redis_ports[0]}"
    assert "certificate" in own_connections(REDIS_URL=url)["celery"]


@pytest.mark.parametrize(
    "setting", ["ssl_cert_reqs=none", "ssl_cert_reqs=optional", "ssl_check_hostname=false"]
)
def test_redis_url_cannot_turn_the_checks_off(setting):
    with pytest.raises(BusboardError, match="always verifies"):
        open_blocking_redis(f"rediss://127.0.0.1?{setting}")


@pytest.mark.parametrize("mode", ["require", "verify-ca", "verify-full"])
def test_programs_database(check, postgres, mode):
    def attempt(host, ca):
        assert select_rows(f"{postgres.url.replace('127.0.0.1', host)}?sslmode={mode}", "SELECT 1 AS a") == [
            {"a": "1"}
        ]

    check(attempt)


@pytest.mark.parametrize("names_its_ca", [False, True])
@pytest.mark.parametrize("kind", ["nats", "mqtt", "redis"])
def test_bus(check, site, started, redis_ports, kind, names_its_ca):
    if kind == "nats":
        tls = f'tls {{cert_file: "{site.certificate}", key_file: "{site.key}"}}'
        scheme, port = (
            "tls",
            started(
                NatsServer(site.folder, f'{tls}\nauthorization {{user: default, password: "pässwört"}}')
            ).port,
        )
    elif kind == "mqtt":
        users = site.folder / "users"
        subprocess.run([program("mosquitto_passwd"), "-b", "-c", users, "default", "pässwört"], check=True)
        tls = f"password_file {users}\ncertfile {site.certificate}\nkeyfile {site.key}"
        scheme, port = "mqtts", started(MosquittoServer(site.folder, tls)).port
    else:
        scheme, port = "rediss", redis_ports[0]

    async def attempt(host, ca):
        options = {
            "kind": kind,
            "url": f"{scheme}://{host}:{port}",
            "user": "default",
            "password": "pässwört",
        }
        async with connected(open_transport(options | ({"ca": ca.read_text()} if names_its_ca else {}))[0]):
            pass

    check(lambda host, ca: asyncio.run(attempt(host, ca)))


def test_nats_server_that_asks_for_tls_itself(check, site, started):
    server = started(
        NatsServer(site.folder, f'tls {{cert_file: "{site.certificate}", key_file: "{site.key}"}}')
    )

    async def attempt(host):
        async with durable.connection({"url": f"nats://{host}:{server.port}"}):
            pass

    check(lambda host, ca: asyncio.run(attempt(host)))


def sent(action, params, **sections):
    apply(json.dumps({"destinations": [{"name": "d", "action": action, "params": params}]} | sections))
    return send_test(Destination.objects.get()).error


@pytest.mark.parametrize(("security", "option"), [("starttls", "tls_context"), ("tls", "ssl_context")])
def test_mail(check, site, started, security, option):
    server = started(MailReceiver(**{option: site.context}))
    check(
        lambda host, ca: sent(
            "email", {"to": "a@example.com"}, smtp=server.settings | {"host": host, "security": security}
        )
    )
    assert len(server.mails) == 1


def test_webhook_and_python_client(check, site, started):
    hook = started(Webhook(site.context))
    check(lambda host, ca: sent("webhook", {"url": hook.url.replace("127.0.0.1", host)}))
    check(lambda host, ca: Api(hook.url.replace("127.0.0.1", host), "t", 0).request("POST", "/", body={}))
    assert len(hook.notices) == 2


def test_apprise(check, site, started, monkeypatch, caplog):
    hook = started(Webhook(site.context))
    url = hook.url.replace("https", "jsons")

    def attempt(host, ca):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(ca))
        caplog.clear()
        with caplog.at_level("DEBUG", "apprise"):
            return sent("apprise", {"url": url.replace("127.0.0.1", host)}) and caplog.text

    check(attempt)
    with pytest.raises(BusboardError, match="always checks certificates"):
        sent("apprise", {"url": f"{url}?verify=no"})
    assert len(hook.notices) == 1


def test_sign_on(check, site, started, client, caplog):
    provider = started(Provider(site.context))

    def attempt(host, ca):
        issuer = provider.url.replace("127.0.0.1", host)
        apply(f"sign_on: [{{name: s, issuer: '{issuer}', client_id: c, default_role: viewer}}]")
        caplog.clear()
        return client.get("/sign-on/s/").status_code != 302 and caplog.text

    check(attempt)
