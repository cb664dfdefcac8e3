"""Rules in a running installation."""

from tests.support.areas.streams import post
from tests.support.installation import unique
from tests.support.waiting import wait_for


def start_rules(installation, *rules, **sections):
    installation.apply(**sections, rules=list(rules))
    wait_for(lambda: installation.poll(f"/rules/{rules[-1]['name']}").get("state") == "running")


def incidents(installation, rule, count=0, **params):
    """Oldest first, once there are at least `count`."""
    wait_for(
        lambda: len(installation.poll("/alerts", rule=rule, limit=1000, **params).get("items", ())) >= count
    )
    return installation.get_all("/alerts", rule=rule, **params)[::-1]


class Gauge:
    """A stream of values by key, with a rule that sets above 100 and clears below 50."""

    def __init__(self, installation, *actions, **settings):
        self.installation, self.name = installation, unique("gauge")
        self.rule = {
            "name": self.name,
            "stream": self.name,
            "key": "key",
            "set": "value > 100",
            "clear": "value < 50",
        }
        self.rule |= {"actions": list(actions)} | settings
        start_rules(
            installation,
            self.rule,
            streams=[{"name": self.name, "columns": {"key": "string", "value": "long"}}],
        )

    def show(self, value, *keys):
        post(self.installation, self.name, [{"key": key, "value": value} for key in keys or "a"])

    def incidents(self, count=0, **params):
        return incidents(self.installation, self.name, count, **params)

    def detail(self, until=lambda detail: True):
        path = f"/alerts/{self.incidents(1)[-1]['id']}"
        return wait_for(lambda: (detail := self.installation.get(path)) and until(detail) and detail)
