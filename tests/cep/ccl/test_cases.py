import json
from pathlib import Path

import pytest

from tests.cep.ccl.driver import plan, play

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
STREAMS = """
CREATE INPUT STREAM MarketData SCHEMA (symbol STRING, volume INTEGER, price FLOAT);
CREATE INPUT STREAM Request SCHEMA (id STRING);
CREATE INPUT STREAM Reply SCHEMA (id STRING);
"""


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_worked_case(case):
    query = plan(case["ccl"], STREAMS)
    events = [
        (event.pop("t_ms"), event.pop("stream", "MarketData"), *event.values())
        for event in map(dict, case["events"])
    ]
    names = ["t_ms", *(column.name for column in query.columns)]
    results = play(query, events, case["run_until_ms"], unit=1000)
    assert [dict(zip(names, result, strict=True)) for result in results] == case["expected"]
