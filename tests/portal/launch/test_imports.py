"""Each process loads only what it uses, since loading is most of a command's time."""

import subprocess
import sys

import pytest

_COMMANDS = "from portal.cli import command_names; command_names()"
_WORKER = """
from portal.core.installation import load_django; load_django()
from portal.celery import app; app.loader.import_default_modules()
from portal.runtime.component import component_kinds; component_kinds()
"""


@pytest.mark.parametrize(
    ("start", "unused"),
    [
        pytest.param(_COMMANDS, {"django", "redis", "pydantic", "bus.transports"}, id="any-command"),
        pytest.param(_WORKER, {"portal.urls", "portal.buses.admin", "twisted"}, id="worker"),
    ],
)
def test_start_leaves_out(start, unused):
    command = [sys.executable, "-c", f"{start}\nimport sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert unused & set(loaded) == set()
