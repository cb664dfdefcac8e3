"""Every route and the socket, with every role and with none."""

import re

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.sockets import open_socket

ROLES = ["viewer", "operator", "admin"]


def routes(installation):
    for path, methods in installation.get("/openapi.json")["paths"].items():
        for method in methods:
            yield method.upper(), re.sub(r"\{\w+\}", "local", path.removeprefix("/api/v1"))


def needed_role(method, path):
    if (method, path) in [
        ("POST", "/streams"),
        ("POST", "/queries"),
        ("POST", "/metrics/schemas"),
        ("POST", "/tables"),
        ("DELETE", "/correspondents/local/listeners/local"),
        ("POST", "/tables/local/handover"),
    ]:
        return "admin"
    if path in ("/query/check", "/rule-preview", "/tables/local/replication"):  # it changes nothing
        return "viewer"
    if path in ("/editor/view", "/editor/find", "/editor/compare", "/editor/export"):
        return "viewer"
    return "admin" if path in ("/configuration", "/audit") else "viewer" if method == "GET" else "operator"


def logged_in(installation, role):
    browser = httpx.Client(base_url=installation.url, trust_env=False)
    browser.get(installation.login_link(role))
    return browser


def cookie_header(browser):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_api_answers_401_without_a_login(installation, headers):
    with httpx.Client(base_url=f"{installation.url}/api/v1", headers=headers, trust_env=False) as client:
        for method, path in [*routes(installation), ("GET", "/docs"), ("GET", "/openapi.json")]:
            assert client.request(method, path).status_code == 401, path


@pytest.mark.parametrize("role", ROLES)
def test_api_checks_the_role(installation, role):
    with installation.client(role) as client:
        for method, path in routes(installation):
            is_allowed = ROLES.index(role) >= ROLES.index(needed_role(method, path))
            assert client.request(method, path).status_code in ((200, 404, 422) if is_allowed else (403,)), (
                path
            )


def test_pages_need_a_login_and_the_admin_its_role(installation):
    pages = [
        "/",
        "/traffic",
        "/workbench",
        "/streams",
        "/metrics",
        "/tables",
        "/alerts",
        "/dashboards",
        "/home",
        "/admin/traffic/bus/",
        "/admin/accounts/token/add/",
        "/account/password/",
    ]
    with httpx.Client(base_url=installation.url, follow_redirects=True, trust_env=False) as stranger:
        assert {stranger.get(page).url.path for page in pages} == {"/login/"}
        assert stranger.get("/healthz").status_code == 200
        assert "script-src 'self';" in stranger.get("/login/").headers["content-security-policy"]
    operator = logged_in(installation, "operator")
    assert operator.get("/admin/traffic/bus/", follow_redirects=True).status_code == 403
    assert "CSRF" in operator.post("/api/v1/buses/local/messages").json()["detail"]


def test_socket_needs_a_login_and_our_origin(installation):
    cookies = cookie_header(logged_in(installation, "viewer"))
    for headers, origin in [({}, None), (cookies, None), (cookies, "http://127.0.0.1:1"), (cookies, "null")]:
        with pytest.raises(InvalidStatus, match="403"), open_socket(installation, headers, origin):
            pass
    with (
        open_socket(installation, {}, installation.url) as page,
        pytest.raises(ConnectionClosed, match="4401"),
    ):
        page.frame()
    with open_socket(installation, cookies, installation.url) as page:
        page.subscribe("status")
        assert page.data()["workers"]


def test_revoked_token_closes_its_socket(installation):
    token = installation.run("token", "create", "brief").stdout.strip()
    with open_socket(installation, {"Authorization": f"Bearer {token}"}) as page:
        page.subscribe("messages", bus=installation.add_bus())
        page.data()
        installation.run("token", "revoke", "brief")
        with pytest.raises(ConnectionClosed, match="4401"):
            page.frame()


def test_socket_that_talks_nonsense_is_closed(installation):
    with open_socket(installation) as page:
        page.socket.send("hello")
        with pytest.raises(ConnectionClosed, match="4400"):
            page.frame()
