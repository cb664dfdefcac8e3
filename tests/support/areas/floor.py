"""A copy of the demo under names of its own, and the edits that can be made to it while it runs."""

import re
from collections import Counter
from importlib.resources import files

import yaml

from tests.support.areas.streams import json_message
from tests.support.installation import unique

SYMBOLS, SERVICES = ("ACME", "BOLT", "CRUX", "DUNE"), ("pricing", "risk", "booking")
_DEMO = files("portal.demo")
# Beside the demo's own: a count that never forgets, incidents that come and go, and results that go out again.
_MORE = """
queries:
  - name: demo-totals
    ccl: INSERT INTO DemoTotals SELECT symbol, COUNT(*) AS n, SUM(qty) AS shares
      FROM DemoOrders KEEP 1 HOUR GROUP BY symbol
rules: [{name: demo-large, stream: DemoOrders, key: symbol, set: qty > 70, clear: qty < 30}]
adapters: [{name: demo-out, direction: output, bus: local, subject: out.Demo, stream: DemoPlaced}]
"""


def traffic(random, first_id):
    """Some orders stay open, so that each burst leaves time-outs pending."""
    messages = []
    for number in range(first_id, first_id + 12):
        symbol, service = SYMBOLS[number % len(SYMBOLS)], SERVICES[number % len(SERVICES)]
        order = {
            "id": number,
            "symbol": symbol,
            "side": "buy",
            "qty": random.randint(1, 99),
            "price": number / 4,
        }
        duration_us = 900_000 if service == "risk" else random.randint(1, 9000)
        messages += [
            json_message("demo.orders.new", **order, account={"book": "b"}, status="new"),
            *[json_message("demo.orders.filled", **order, status="filled")] * (number % 3 > 0),
            json_message(f"demo.quotes.equity.{symbol}", symbol=symbol, bid=1.5, ask=2.5, size=number),
            json_message(
                f"demo.calls.{service}", id=number, service=service, duration_us=duration_us, ok=True
            ),
        ]
    return messages


class Floor:
    def __init__(self, installation, bus):
        self.installation, self.bus, self.name = installation, bus, unique("F")
        # For each column that has been renamed, its name in the demo.
        self.first_names = {}
        demo, more = (yaml.safe_load(self._own(each)) for each in ((_DEMO / "floor.yaml").read_text(), _MORE))
        demo["metrics"][0]["schema"] = self._own((_DEMO / "services.xml").read_text())
        kept = ("streams", "adapters", "queries", "tables", "metrics", "rules")
        installation.apply(**{section: demo[section] + more.get(section, []) for section in kept})

    def _own(self, text):
        """Its windows are changed so that no result depends on when it is read, and none is long in coming."""
        text = text.replace("KEEP 10 SECONDS", "KEEP 1 HOUR").replace("[7 SECONDS", "[2 SECONDS")
        return self.named(text.replace("bus: local", f"bus: {self.bus}"))

    def named(self, text):
        return re.sub(r"Demo|demo(?=-)", self.name, text)

    def is_running(self):
        components = self.installation.poll("/status").get("components", [])
        return {each["state"] for each in components if each["name"].startswith(self.name)} == {"running"}

    def read(self, section, name):
        return self.installation.get(f"/configuration/{section}/{self.named(name)}")

    def save(self, section, settings, **terms):
        return self.installation.api.put(
            f"/configuration/{section}/{settings['name']}", json=settings, params=terms
        )

    def _rows(self, path, **params):
        items = self.installation.poll(self.named(path), limit=1000, **params).get("items", [])
        return [
            {
                self.first_names.get(name, name): value
                for name, value in row.items()
                if not name.startswith("extra")
            }
            for row in items
        ]

    def _latest(self, stream, key):
        return {row[key]: row for row in reversed(self._rows(f"/streams/{stream}/rows"))}

    def observe(self):
        """Every count, table and incident, by the demo's names."""
        poll = self.installation.poll
        seen = {
            stream: poll(self.named(f"/streams/{stream}")).get("received")
            for stream in ("DemoQuotes", "DemoOrders", "DemoCalls", "DemoEnded", "DemoTotals")
        }
        for stream in ("DemoPlaced", "DemoStuck"):
            seen[stream] = sorted(self._rows(f"/streams/{stream}/rows"), key=lambda row: row["id"])
        seen |= {table: self._rows(f"/tables/{table}/rows") for table in ("DemoOpenOrders", "DemoPrices")}
        seen |= {
            "totals": self._latest("DemoTotals", "symbol"),
            "times": self._latest("DemoServiceTimes", "service"),
        }
        seen["hits"] = Counter()
        for node in self._rows(
            "/metrics/nodes", hierarchy=f"{self.name}Services/Calls/ByService", level="hours"
        ):
            seen["hits"][node["key"]["service"]] += node["values"]["Hits"]
        seen["incidents"] = sorted((*each["key"].values(), each["state"]) for each in self._incidents())
        seen["sent"] = poll(f"/buses/{self.bus}/summary", subject=f"out.{self.name}").get("count")
        return seen

    def _incidents(self):
        return self.installation.poll("/alerts", rule=f"{self.name}-large", limit=1000).get("items", [])
