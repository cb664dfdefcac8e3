import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.sockets import open_socket


def cookie_header(browser):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}


def test_socket_needs_a_login_and_our_origin(installation):
    cookies = cookie_header(installation.browser("viewer"))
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
