from playwright.sync_api import expect

from tests.support.areas.streams import post, start, wait_for_state
from tests.support.installation import unique
from tests.support.waiting import wait_for


def test_adapter_is_certified_by_a_tick_and_backlogs_are_given_up_or_delivered(installation, open_page):
    bus, stream, name = installation.add_bus(), unique("S"), unique("out")
    start(installation, streams=[{"name": stream, "columns": {"n": "long"}}])
    page = open_page(installation)
    page.goto("/admin/streams/adapter/add/")
    page.locator("#id_name").fill(name)
    page.locator("#id_direction").select_option("output")
    page.locator("#id_bus").select_option(label=bus)
    page.locator("#id_stream").select_option(label=stream)
    page.locator("#id_subject").fill("out")
    page.locator("#id_is_certified").check()
    page.get_by_label("Listeners").fill("gone")
    page.locator("[name=_save]").click()
    wait_for_state(installation, "adapter", name, "running")
    post(installation, stream, [{"n": 1}, {"n": 2}])

    page.goto("/workbench?view=certified")
    expect(page.get_by_role("table", name="Correspondents")).to_contain_text(
        f"adapter-{name}.ledgerlast used on"
    )
    listener = page.get_by_role("table", name="Listeners").get_by_role("row").filter(has_text=name)
    expect(listener).to_contain_text("away2")
    listener.get_by_role("button", name="Remove…").click()
    listener.get_by_role("button", name="Remove, and give up 2").click()
    expect(listener).to_have_count(0)

    publisher, subscriber = unique("p"), unique("s")
    both = {"bus": bus, "certified": True}
    sending = {"kind": "publisher", "messages": [{"subject": "n", "text": "${counter}"}], "iterations": 60}
    installation.apply(
        programs=[
            {"name": subscriber, "kind": "subscriber", "subject": "n", "enabled": False} | both,
            {"name": publisher} | sending | both,
        ]
    )
    page.goto(f"/workbench?view=programs&program={publisher}")
    expect(page.get_by_test_id("sent")).to_have_text("60")
    page.get_by_role("button", name="Stop").click()
    backlog = page.locator(".program-backlog")
    expect(backlog).to_contain_text(f"60 for program-{subscriber}")
    backlog.get_by_role("button", name="Deliver the backlog").click()
    expect(backlog).to_contain_text("Delivering")
    installation.api.post(f"/programs/{subscriber}/start", json={})
    expect(page.get_by_text("Its backlog is empty.")).to_be_visible()
    expect(backlog).to_have_count(0)
    expect(page.get_by_test_id("sent")).to_have_text("60")
    wait_for(lambda: installation.get(f"/programs/{subscriber}/console")["counters"]["received"] == 60)
