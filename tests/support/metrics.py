"""A schema that uses every built-in function, facts for it, and what SQL makes of them."""

import csv
import math
import sqlite3
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from bus.times import format_time
from tests.support.waiting import wait_for

SERVICES_FILE = Path(__file__).with_name("services.xml")
REQUESTS_FILE = Path(__file__).parents[3] / "shared/data/requests.csv"
needs_requests = pytest.mark.skipif(
    not REQUESTS_FILE.exists(), reason="../shared/data/requests.csv is absent"
)

_FUNCTIONS = {"Sum": "SUM", "Avg": "AVG", "Min": "MIN", "Max": "MAX", "Dev": "STDDEV", "Last": "LAST"}
_FUNCTIONS |= {"Median": "MEDIAN", "P95": "TP95"}
_KEYS = {
    "service": "service",
    "pod": "pod",
    "hours": "substr(timestamp, 1, 13) || ':00:00.000000+00:00'",
    "minutes": "substr(timestamp, 1, 16) || ':00.000000+00:00'",
}


def services_xml(name="Services"):
    return SERVICES_FILE.read_text().replace('name="Services"', f'name="{name}"')


def measurement(name, function, **parameters):
    given = "".join(
        f'<function-param name="{key}" {"value" if text[0].isdigit() else "attribute-ref"}="{text}"/>'
        for key, text in parameters.items()
    )
    return f'<measurement name="{name}"><metric-function ref="{function}">{given}</metric-function></measurement>'


def hierarchy(name, dimensions, measurements, inside=""):
    levels = "".join(f'<dimension ref="{each}"/>' for each in dimensions)
    measured = "".join(f'<measurement ref="{each}"/>' for each in measurements)
    return f'<hierarchy name="{name}">{inside}{levels}{measured}</hierarchy>'


def calls_xml(name="Calls", hierarchies=None, more=""):
    everything = hierarchy("All", _KEYS, ["Hits", "Timed", *_FUNCTIONS])
    return f"""<schema name="{name}">
      <attribute name="timestamp" datatype="TIMESTAMP"/><attribute name="service" datatype="STRING"/>
      <attribute name="pod" datatype="STRING"/><attribute name="duration_us" datatype="LONG"/>
      <dimension name="service"/><dimension name="pod"/>
      <time-dimension name="hours" attribute-ref="timestamp" unit="HOUR"/>
      <time-dimension name="minutes" attribute-ref="timestamp" unit="MINUTE"/>
      {measurement("Hits", "System.COUNT")}{measurement("Timed", "System.COUNT", PARAM1="duration_us")}
      {"".join(measurement(key, f"System.{word}", PARAM1="duration_us") for key, word in _FUNCTIONS.items())}
      <cube name="C">{hierarchies or everything}</cube>{more}
    </schema>"""


def generated_calls(random, count, start_us=1_675_079_000_000_000):
    """Each has a time of its own, so that the last is well defined."""
    return [
        {
            "timestamp": format_time(start_us + offset_us),
            "service": random.choice(["a", "b", "ü 東", None]),
            "pod": f"p{random.randrange(3)}",
            "duration_us": random.choice(
                [None, 0, -random.randrange(50), *[int(random.lognormvariate(9, 3))] * 7]
            ),
        }
        for offset_us in random.sample(range(1_500_000_000), count)
    ]


def real_calls():
    """Equal times are told apart by a microsecond or so, which stays within the recorded millisecond."""
    with REQUESTS_FILE.open() as file:
        records = list(csv.DictReader(file))
    return [
        {
            "timestamp": format_time(int(record["ts_us"]) + number % 1000),
            "service": record["service"],
            "pod": record["pod"],
            "duration_us": int(record["duration_us"]),
        }
        for number, record in enumerate(records)
    ]


def _rank(ordered, percent):
    return pytest.approx(ordered[math.ceil(len(ordered) * percent / 100) - 1], rel=0.01) if ordered else None


def grouped_by_sql(calls):
    """The nodes of calls_xml's own hierarchy, as `by_key` gives them."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE calls (timestamp, service, pod, duration_us)")
    database.executemany(
        "INSERT INTO calls VALUES (:timestamp, :service, :pod, :duration_us)",
        sorted(calls, key=lambda call: call["timestamp"]),
    )
    nodes = {}
    for depth in range(1, len(_KEYS) + 1):
        keys = ", ".join(list(_KEYS.values())[:depth])
        for *key, hits, timed, total, mean, least, most, listed in database.execute(
            f"""SELECT {keys}, COUNT(*), COUNT(duration_us), SUM(duration_us), AVG(duration_us), MIN(duration_us),
            MAX(duration_us), GROUP_CONCAT(timestamp || ' ' || duration_us) FROM calls GROUP BY {keys}"""
        ):
            values = [int(each.split()[1]) for each in sorted(listed.split(","))] if listed else []
            nodes[tuple(key)] = {
                **{"Hits": hits, "Timed": timed, "Sum": total, "Min": least, "Max": most},
                "Avg": pytest.approx(mean),
                "Dev": pytest.approx(statistics.stdev(values), abs=1e-6, rel=1e-9) if timed > 1 else None,
                "Last": values[-1] if values else None,
                "Median": _rank(sorted(values), 50),
                "P95": _rank(sorted(values), 95),
            }
    database.close()
    return nodes


def by_key(nodes):
    return {tuple(node["key"].values()): node["values"] for node in nodes}


def stored_nodes(installation, path, levels=tuple(_KEYS), **params):
    return by_key(
        node
        for level in levels
        for node in installation.get_all("/metrics/nodes", hierarchy=path, level=level, **params)
    )


def post_facts(installation, schema, facts):
    """Returns once they are counted."""
    before = installation.get(f"/metrics/schemas/{schema}")["facts"]
    response = installation.api.post(f"/metrics/schemas/{schema}/facts", json=facts)
    assert response.status_code == 200, response.text
    wait_for_facts(installation, schema, before + response.json()["accepted"])
    return response.json()


def wait_for_facts(installation, schema, count):
    wait_for(lambda: installation.poll(f"/metrics/schemas/{schema}").get("facts", 0) >= count)


def install_example_package(folder):
    package = Path(__file__).with_name("example_package")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, package], check=True)
    return str(folder)
