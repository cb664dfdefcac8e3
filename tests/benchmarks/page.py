"""The Traffic page in Chromium under a flood."""

import time
from statistics import median

from playwright.sync_api import expect, sync_playwright

from tests.benchmarks import load
from tests.benchmarks.harness import percentile
from tests.support.servers import program

RATE = SUBJECTS = 50_000
SECONDS = 60

# From the browser's own time stamp of the click, which includes waiting for a busy page, to the next frame drawn.
TIME_CLICKS = """() => {
    window.answers = [];
    addEventListener("click", (click) => {
        requestAnimationFrame(() => setTimeout(() => answers.push(performance.now() - click.timeStamp)));
    }, true);
    // The rows move under the pointer, so a press may land between two messages.
    addEventListener("pointerdown", (press) => {
        const id = press.target.closest("[data-testid=message-row]")?.dataset.id;
        window.detailShown = id && new Promise(function look(shown) {
            const isShown = document.querySelector(`[data-testid=message-detail][data-id="${id}"]`);
            const waited = performance.now() - press.timeStamp;
            if (isShown || waited > 10000) shown(waited);
            else requestAnimationFrame(() => look(shown));
        });
    }, true);
}"""


def _heap_megabytes(tools):
    tools.send("HeapProfiler.collectGarbage")
    return tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6


def _open(playwright, installation, bus):
    page = playwright.chromium.launch(
        executable_path=program("chromium-headless-shell", "chromium", "chromium-browser")
    ).new_page(viewport={"width": 1440, "height": 900})
    page.goto(installation.login_link())
    page.goto(f"{installation.url}/traffic?bus={bus}")
    expect(page.get_by_test_id("feed-counts")).to_have_attribute("data-matched", "0", timeout=30_000)
    page.evaluate(TIME_CLICKS)
    return page


def _click_around(page, list_box):
    """Selects a message, goes back to the live list, pauses and resumes. Returns the time until the detail."""
    page.mouse.click(list_box["x"] + 200, list_box["y"] + 10)
    detail_ms = page.evaluate("detailShown")
    page.keyboard.press("Home")
    for _ in range(2):
        page.wait_for_timeout(400)
        page.get_by_test_id("pause").click()
    page.wait_for_timeout(1000)
    return detail_ms


def busy_page(bench):
    installation, server = bench.installation, bench.nats()
    bus = installation.add_bus("nats", url=server.url, subjects=[">"])
    page = _open(bench.enter_context(sync_playwright()), installation, bus)
    tools = page.context.new_cdp_session(page)
    pipe = bench.spawn(load.paced, server.port, SUBJECTS, RATE, SECONDS)
    began = pipe.recv()
    page.get_by_test_id("message-row").first.wait_for()
    list_box = page.get_by_role("listbox", name="Messages").bounding_box()
    heaps, details = [], []
    for until_seconds in (20, 40, SECONDS - 3):
        while time.time() < began + until_seconds:
            details.append(_click_around(page, list_box))
        heaps.append(_heap_megabytes(tools))
    answers = page.evaluate("answers")
    pipe.recv()
    counts = page.get_by_test_id("feed-counts")
    expect(counts).to_have_attribute("data-matched", str(RATE * SECONDS), timeout=30_000)
    shown, skipped = (int(counts.get_attribute(f"data-{name}")) for name in ("shown", "skipped"))
    bench.show(f"Click to the next frame, median of {len(answers)}", median(answers), "ms")
    bench.check("  95th percentile", percentile(answers, 0.95), "ms", at_most=100)
    bench.show("  slowest", max(answers), "ms")
    bench.show("Click to a message's fields on the screen, median", median(filter(None, details)), "ms")
    bench.show("The page's heap after 20 s", heaps[0], "MB")
    bench.show("  after 60 s", heaps[-1], "MB")
    bench.check("  ratio", heaps[-1] / heaps[0], at_most=1.2)
    bench.show("Messages shown", shown)
    bench.check("Sent, less shown and skipped", abs(RATE * SECONDS - shown - skipped), at_most=0)
