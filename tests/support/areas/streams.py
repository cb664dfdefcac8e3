"""Streams, adapters and queries in a running installation."""

import json

from bus.message import Message
from cep.metrics.xml.elements import parse_elements
from tests.support.waiting import wait_for


def json_message(subject, **fields):
    return Message(subject, json.dumps(fields).encode())


def start(installation, **sections):
    """Applies the sections, and waits until their adapters and queries run."""
    installation.apply(**sections)
    for kind, key in (("adapter", "adapters"), ("query", "queries")):
        for item in sections.get(key, ()):
            wait_for_state(
                installation, kind, item["name"], "running" if item.get("enabled", True) else "disabled"
            )


def start_cube(installation, xml, **settings):
    """Applies a metric schema, waits until its cube runs, and returns its name."""
    name = parse_elements(xml).text("name")
    installation.apply(metrics=[{"schema": xml} | settings])
    wait_for_state(installation, "cube", name, "running")
    return name


def wait_for_state(installation, kind, name, state):
    def reached():
        seen = installation.component(kind, name)
        # One that was disabled runs until its worker lets go.
        return seen.get("state") == state and not (state == "disabled" and seen["worker"]) and seen

    try:
        return wait_for(reached)
    except AssertionError:
        raise AssertionError(
            f"waited for {state}, and last saw {installation.component(kind, name)}"
        ) from None


def rows(installation, stream, count, **params):
    """The stream's rows, oldest first, once it has had at least `count`."""
    wait_for(lambda: installation.poll(f"/streams/{stream}").get("received", -1) >= count)
    return installation.get_all(f"/streams/{stream}/rows", **params)[::-1]


def post(installation, stream, posted):
    response = installation.api.post(f"/streams/{stream}/rows", json=posted)
    assert response.status_code == 200, response.text
    return response.json()
