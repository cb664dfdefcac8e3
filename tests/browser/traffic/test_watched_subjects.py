from playwright.sync_api import expect

from tests.browser.traffic_page import TrafficPage
from tests.support.brokers.jetstream import JetStreamServer
from tests.support.installation import unique
from tests.support.waiting import wait_for


def test_someone_who_misses_a_subject_learns_why_and_adds_it(page, installation, nats_server):
    traffic = TrafficPage(page, installation, installation.add_bus("nats", url=nats_server.url))
    traffic.open()
    expect(traffic.button("Watching what clients use")).to_be_visible()
    page.get_by_label("Is this subject watched?").fill("lonely.one")
    expect(page.get_by_text("no client of this server subscribes to it")).to_be_visible()
    traffic.button("Watch it").click()
    expect(traffic.button("Watching what clients use, and lonely.one")).to_be_visible()
    wait_for(lambda: nats_server.publish([("lonely.one", b"1")]) or traffic.rows.count())

    traffic.enter("Subject", "lonely.two")
    expect(page.get_by_text("lonely.two is not watched")).to_be_visible()
    expect(page.get_by_text("None will arrive while this subject is not watched")).to_be_visible()
    expect(page.get_by_text("New ones that match will appear here")).to_be_hidden()
    traffic.button("Watch it").click()
    expect(page.get_by_text("lonely.two is not watched")).to_be_hidden()
    expect(page.get_by_text("New ones that match will appear here")).to_be_visible()


def test_everything_is_a_choice_that_stays_marked_and_shows_deliveries_apart(
    page, installation, tmp_path, started
):
    name, server = unique("test"), started(JetStreamServer(tmp_path))
    server.add_stream("JOBS")
    server.ask(
        "CONSUMER.DURABLE.CREATE.JOBS.w",
        stream_name="JOBS",
        config={"durable_name": "w", "ack_policy": "explicit"},
    )
    page.goto("/admin/traffic/bus/add/")
    page.locator("#id_name").fill(name)
    page.get_by_label("Kind").select_option("nats")
    page.locator("#id_nats_url").fill(server.url)
    expect(page.get_by_label("What the server's clients use")).to_be_checked()
    page.get_by_label("Everything, for test systems").check()
    expect(page.locator("#id_subjects")).to_be_hidden()
    page.locator("[name=_save]").click()
    expect(page.get_by_role("row", name=name)).to_contain_text("everything: changes the server")

    installation.wait_for_bus(name, state="connected")
    server.store_numbered("jobs.new", 1)
    server.ask("CONSUMER.MSG.NEXT.JOBS.w")
    wait_for(lambda: installation.get(f"/buses/{name}/messages", deliveries=True, subject="jobs.>")["items"])
    traffic = TrafficPage(page, installation, name)
    traffic.open()
    expect(traffic.rows).to_have_count(1)
    traffic.button("Watching everything: changes the server").click()
    expect(page.get_by_text("A JetStream worker that dies still gets jobs")).to_be_visible()
    page.get_by_role("link", name="Deliveries").click()
    expect(traffic.rows.first).to_contain_text("Delivery of #1 to JOBS > w")
    traffic.select(traffic.rows.first)
    expect(page.get_by_test_id("message-detail")).to_contain_text("Delivery of #1")
