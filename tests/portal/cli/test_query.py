import os
import subprocess
import sys

import pytest

from portal.cli import main

ABSENT = "SELECT q.id FROM Request AS q, Reply AS r MATCHING [5 SECONDS: q, !r] ON q.id = r.id"
RESULT = '{"id":"007","_time":"2026-03-08T12:00:05.000000+00:00"}\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "absent.ccl").write_text(ABSENT, encoding="utf-16")
    (tmp_path / "wrong.ccl").write_text("SELECT id,\n nothing FROM Request")
    (tmp_path / "requests.csv").write_text("At;ID\n08/03/2026 13:00;007\n08/03/2026 13:00;008\n")
    monkeypatch.chdir(tmp_path)


def test_query_runs_without_an_installation_or_django(tmp_path):
    code = "import sys, atexit; from portal.cli import main\n"
    code += "atexit.register(lambda: print(sorted({'django', 'celery'} & set(sys.modules)))); main()"
    arguments = (
        "query absent.ccl --input Request=requests.csv Reply=- --time-column at --until 2026-03-08T12:00:05Z "
        "--time-zone Europe/Zurich --date-order dmy"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments.split()],
        input='{"at": "2026-03-08T12:00:01Z", "id": "008"}',
        env=os.environ | {"BUSBOARD_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, RESULT + "[]\n", "")
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("wrong.ccl --input Request=requests.csv", "wrong.ccl, line 2: there is no column nothing"),
        ("wrong.ccl --input requests.csv", "write STREAM=ROWS"),
        ("wrong.ccl --input Request=none.csv", "none.csv: No such file"),
        ("none.ccl --input Request=requests.csv", "none.ccl: No such file"),
        ("absent.ccl --input Request=- --input Reply=-", "standard input twice"),
        ("wrong.ccl --input Request=requests.csv --until soon", "--until: 'soon' is not a time"),
        ("wrong.ccl --input Request=requests.csv --until 01/02/2026", "can be read in two ways"),
        ("wrong.ccl --input Request=requests.csv --time-zone Mars", "there is no time zone 'Mars'"),
    ],
)
def test_a_mistake_gives_a_message(monkeypatch, arguments, words):
    monkeypatch.setattr(sys, "argv", ["busboard", "query", "--time-column", "at", *arguments.split()])
    with pytest.raises(SystemExit) as raised:
        main()
    assert words in raised.value.code
