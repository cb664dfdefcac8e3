import json

from playwright.sync_api import expect

from tests.browser.traffic_page import TrafficPage
from tests.support.brokers.jetstream import JetStreamServer


def test_a_stream_is_read_from_a_sequence_and_from_a_time(page, installation, tmp_path, started):
    server = started(JetStreamServer(tmp_path))
    server.add_stream("A")
    server.add_stream("S")
    server.store_numbered("s.a", 500)
    server.ask("STREAM.MSG.DELETE.S", seq=51)
    traffic = TrafficPage(page, installation, installation.add_bus("nats", url=server.url))
    traffic.open()
    page.get_by_role("link", name="JetStream").click()
    expect(page.get_by_text("This stream is empty")).to_be_visible()
    page.get_by_role("option", name="S 499").click()
    sequences = traffic.rows.locator(".message-sequence")
    expect(sequences.first).to_have_text("500")

    traffic.enter("From sequence", "50")
    traffic.wait_for_address(jetstream=["S"], sequence=["50"])
    expect(sequences.nth(1)).to_have_text("52")
    expected = [f'{{"n":{n}}}' for n in range(50, 501) if n != 51]
    assert traffic.read_whole_list()["previews"] == expected

    page.reload()
    traffic.select(traffic.rows.nth(1))
    expect(page.get_by_test_id("message-sequence")).to_have_text("52")
    traffic.tab("Difference")
    expect(page.get_by_test_id("change")).to_contain_text("50 → 52")
    traffic.tab("Plot")
    expect(page.get_by_test_id("plot-count")).to_contain_text("51 values")
    traffic.tab("Hex")
    expect(page.get_by_test_id("hex-bytes")).to_contain_text("35 32")
    assert json.loads(traffic.copied("Copy as a message line"))["fields"] == {"n": 52}

    stored = traffic.rows.nth(5).locator("time").get_attribute("datetime")
    traffic.enter("From sequence", "")
    traffic.enter("From", stored)
    expect(sequences.first).to_have_text("56")
    traffic.enter("Where", "n > 499")
    expect(sequences).to_have_text(["500"])
    traffic.select(traffic.rows.first)
    traffic.resend()
    expect(page.get_by_text("Sent to s.a")).to_be_visible()
    traffic.button("Read the stream again").click()
    expect(sequences).to_have_text(["500", "501"])
    assert len(traffic.downloaded(traffic.button("Export")).splitlines()) == 2


def test_a_server_without_jetstream_says_so(page, installation, nats_server):
    page.goto(f"/traffic?bus={installation.add_bus('nats', url=nats_server.url)}&view=jetstream")
    expect(page.get_by_text("this NATS server has no JetStream")).to_be_visible()
