import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from portal.client import connect
from tests.browser.axe import serious_findings
from tests.browser.traffic_page import TrafficPage, json_message
from tests.support.waiting import wait_for

# A scanner may have to start, and it yields to all other work.
ANSWER_MS = 90_000


def test_a_drag_leads_to_what_changed_and_on_to_its_messages(open_page, installation):
    traffic = TrafficPage(page := open_page(installation, "viewer"), installation, installation.add_bus())
    client, times = connect(installation.url, installation.token("viewer")), [datetime.now(UTC)]
    for statuses in (["OK"] * 100, ["OK", "REJECTED"] * 50):
        traffic.publish(*(json_message("orders", status=each) for each in statuses))
        times.append(datetime.now(UTC))

    def compared():
        answer = client.what_changed(*times[1:], usual=tuple(times[:2]), buses=[traffic.bus])
        return datetime.fromisoformat(answer["during"]["until"]) == times[2] and answer["findings"]

    line = "status=REJECTED went from 0% to 50% of the messages on orders."
    assert wait_for(compared)[0]["text"] == line

    traffic.open(since="15m")
    expect(page.get_by_test_id("timeline-total")).to_have_text("200 messages")
    page.get_by_role("slider", name="Timeline").drag_to(
        page.get_by_role("slider", name="Timeline"),
        source_position={"x": 100, "y": 20},
        target_position={"x": 300, "y": 20},
    )
    expect(page).to_have_url(re.compile("until="))
    page.get_by_role("complementary", name="The dragged range").get_by_role("link").click()
    page.get_by_label("Bus", exact=True).select_option(traffic.bus)
    expect(page.locator(".causes-verdict")).to_contain_text("nothing to compare with", timeout=ANSWER_MS)

    start, middle, end = (each.strftime("%Y-%m-%dT%H:%M:%S.%fZ") for each in times)
    page.goto(
        f"/causes?bus={traffic.bus}&since={middle}&until={end}&usual_since={start}&usual_until={middle}"
    )
    first = page.get_by_role("list", name="What changed").get_by_role("listitem").first
    expect(first).to_contain_text(line, timeout=ANSWER_MS)
    assert serious_findings(page) == []
    first.get_by_role("link", name="Messages").click()
    expect(page.get_by_test_id("timeline-total")).to_have_text("50 messages")
