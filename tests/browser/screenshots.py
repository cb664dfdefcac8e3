"""`scripts/screenshots`: retakes docs/images."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser import views
from tests.browser.conftest import launch_chromium
from tests.support.installation import Installation
from tests.support.waiting import wait_for

IMAGES = Path(__file__).parents[2] / "docs/images"


def take(page, image, view):
    view.open(page)
    page.mouse.move(0, 0)
    page.wait_for_timeout(1500)  # so that rates and live rows have come
    page.screenshot(path=IMAGES / f"{image}.png")


def main():
    with ExitStack() as stack:
        started = stack.enter_context
        folder = Path(started(tempfile.TemporaryDirectory()))
        demo = started(Installation(folder, "--demo"))
        wait_for(lambda: len(demo.poll("/alerts", rule="demo-slow-service").get("items", ())) == 2, 300)

        browser = launch_chromium(started(sync_playwright()))
        page = browser.new_page(base_url=demo.url, viewport={"width": 1440, "height": 810})
        page.goto(demo.login_link())
        for name in ("dashboard", "alerts", "metrics", "traffic", "workbench", "streams", "tables"):
            take(page, name, views.DEMO[name])
        take(page, "programs", views.DEMO["program-mapping"])

        views.fill_the_rest(demo)
        page.set_viewport_size({"width": 1440, "height": 620})
        take(page, "recordings", views.DEMO["recordings-menu"])
        take(page, "daemons", views.add_other_buses(demo, started, folder)["daemons"])


if __name__ == "__main__":
    main()
