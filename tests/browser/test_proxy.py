"""Behind nginx, which ends TLS, with the block that the docs give."""

import re
import ssl
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from bus.files.lines import write_line
from bus.message import Message
from tests.browser.traffic_page import TrafficPage
from tests.support.brokers.credentials import Identity
from tests.support.installation import Installation
from tests.support.servers import NginxServer

DOCUMENTED = re.search(
    r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/deployment.md").read_text(), re.DOTALL
)[1]


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    authority = Identity(folder, "authority")
    site, own = (
        Identity(folder, "site", authority),
        Installation(folder, BUSBOARD_TRUSTED_PROXIES="127.0.0.1"),
    )
    nginx = NginxServer(
        folder, site.certificate_file, site.key_file, DOCUMENTED.replace("8000", str(own.port))
    )
    own.url = f"{nginx.url}/tools/bus"
    own.arguments = ("--workers", "1", "--public-url", own.url)
    with nginx, own:
        own.api = httpx.Client(
            base_url=f"{own.url}/api/v1",
            headers={"Authorization": f"Bearer {own.token('admin')}"},
            verify=ssl.create_default_context(cadata=authority.certificate),
            trust_env=False,
            timeout=60,
        )
        yield own, nginx
    assert "Traceback" not in own.output, own.output


@pytest.mark.drill
def test_pages_admin_api_login_and_socket_work_under_the_prefix(open_page, proxied):
    own, _ = proxied
    # Past nginx's own limit on a body.
    assert own.api.post(
        "/buses/local/messages", content=write_line(Message("large", bytes(2**21)))
    ).is_success
    own.wait_for_bus("local", received=1)
    own.publish("local", Message("orders", b"under a prefix"))
    page = open_page(own, ignore_https_errors=True)
    assert {(each["path"], each["secure"]) for each in page.context.cookies()} == {("/tools/bus/", True)}
    traffic = TrafficPage(page, own, "local")
    page.get_by_role("link", name="Traffic").click()
    traffic.select(traffic.rows.first)
    expect(traffic.detail).to_contain_text("under a prefix")
    expect(page).to_have_url(re.compile("/tools/bus/traffic"))
    traffic.resend()
    expect(traffic.counts).to_have_attribute("data-matched", "1")

    page.goto(f"{own.url}/account/password/")
    for field in page.locator("input[type=password]").all():
        field.fill("correct horse battery")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Account of").click()
    page.get_by_role("menuitem", name="Log out").click()
    expect(page).to_have_url(re.compile("/tools/bus/login/"))
    page.goto(f"{own.url}/admin/traffic/bus")
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill("correct horse battery")
    page.keyboard.press("Enter")
    expect(page.locator("[data-column=state]")).to_have_text("running")
    page.get_by_role("link", name="local", exact=True).click()
    page.locator("[name=description]").fill("through the proxy")
    page.locator("[name=_save]").click()
    expect(page).to_have_url(f"{own.url}/admin/traffic/bus/")
    assert own.get("/buses/local")["description"] == "through the proxy"


@pytest.mark.drill
def test_proxy_that_strips_the_prefix_and_blocks_upgrades_is_explained(open_page, proxied):
    own, nginx = proxied
    nginx.locations = re.sub(r'.*[Uu]pgrade"?;\n', "", nginx.locations).replace(
        f"{own.port};", f"{own.port}/;"
    )
    nginx.restart()
    page = open_page(own, "viewer", ignore_https_errors=True)
    expect(page.get_by_test_id("connection-banner")).to_contain_text(
        "proxy may be blocking WebSocket upgrades"
    )
