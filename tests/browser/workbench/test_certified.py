from playwright.sync_api import expect

from tests.support.areas.streams import post, start, wait_for_state
from tests.support.installation import unique


def test_adapter_is_certified_in_its_form_and_its_absent_listener_is_removed(installation, open_page):
    bus, stream, name = installation.add_bus(), unique("S"), unique("out")
    start(installation, streams=[{"name": stream, "columns": {"n": "long"}}])
    page = open_page(installation)
    page.goto("/admin/streams/adapter/add/")
    page.locator("#id_name").fill(name)
    page.locator("#id_direction").select_option("output")
    page.locator("#id_bus").select_option(label=bus)
    page.locator("#id_stream").select_option(label=stream)
    page.locator("#id_subject").fill("out")
    page.get_by_label("Correspondent name").fill(name)
    page.get_by_label("Listeners").fill("gone")
    page.locator("[name=_save]").click()
    expect(page.get_by_text("needs a name and a ledger")).to_be_visible()
    page.get_by_label("Ledger", exact=True).fill(f"{name}.ledger")
    page.locator("[name=_save]").click()
    wait_for_state(installation, "adapter", name, "running")
    post(installation, stream, [{"n": 1}, {"n": 2}])

    page.goto("/workbench?view=certified")
    expect(page.get_by_role("table", name="Correspondents")).to_contain_text(f"{name}.ledgerstays on")
    listener = page.get_by_role("table", name="Listeners").get_by_role("row").filter(has_text=name)
    expect(listener).to_contain_text("away2")
    listener.get_by_role("button", name="Remove…").click()
    listener.get_by_role("button", name="Remove, and give up 2").click()
    expect(listener).to_have_count(0)
