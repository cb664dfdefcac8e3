import json
import os
import subprocess
import sys

from tests.support.metrics import (
    REQUESTS_FILE,
    SERVICES_FILE,
    calls_xml,
    hierarchy,
    measurement,
    needs_requests,
)


def rollup(*arguments, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "portal", "rollup", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert "django" not in result.stderr
    notes = [line for line in result.stderr.splitlines() if not line.startswith("import time")]
    return result.returncode, list(map(json.loads, result.stdout.splitlines())), "\n".join(notes)


@needs_requests
def test_real_slow_minutes():
    _, nodes, notes = rollup(SERVICES_FILE, REQUESTS_FILE)
    slow = [
        (node["key"]["minutes"][11:16], node["values"]["Hits"], node["values"]["TotalDuration"])
        for node in nodes
        if (node["level"], node["key"]["service"]) == ("minutes", "ts-basic-service")
        and node["values"]["AvgDuration"] > 250_000
    ]
    assert slow == [("11:59", 35, 10321017), ("12:00", 41, 18677137), ("12:01", 29, 14634268)]
    assert "take their time from ts_us" in notes


def test_bad_rows_are_set_aside_with_their_lines(tmp_path):
    facts = tmp_path / "facts.csv"
    facts.write_text(
        "Timestamp;Service;took\n2026-03-08 12:00:01Z;a;5\n"
        "2026-03-08 12:00:02Z;a;soon\n;a;1\n2026-03-08 12:00:03Z;a;7\n"
    )
    status, _, notes = rollup(SERVICES_FILE, facts)
    assert status == 1
    assert "--column duration_us=COLUMN" in notes
    status, nodes, notes = rollup(SERVICES_FILE, facts, "--column", "duration_us=took")
    assert (status, [node["values"]["TotalDuration"] for node in nodes]) == (0, [12, 12, 12])
    assert "line 3: column 'took': 'soon'" in notes
    assert "line 4: timestamp is NULL" in notes
    assert "2 of 4 data points were rejected" in notes


def test_installed_function_that_fails_leaves_out_only_its_own_value(tmp_path, example_package):
    words = measurement("Words", "Example.BY_WORD", WORD="pod")
    (tmp_path / "s.xml").write_text(
        calls_xml(hierarchies=hierarchy("H", ["service"], ["Words", "Hits"]), more=words)
    )
    calls = [
        {"timestamp": "2026-03-08T12:00:00Z", "service": "a", "pod": pod, "duration_us": 1}
        for pod in ("X", None, "x")
    ]
    (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, calls)))
    _, (node,), notes = rollup(tmp_path / "s.xml", tmp_path / "f.jsonl", PYTHONPATH=example_package)
    assert node["values"] == {"Words": {"x": 2}, "Hits": 3}
    assert "1 left out of a measurement, as Example.BY_WORD raised AttributeError" in notes
