"""Installations that many files share. Each runs only during those files, since even an idle one takes CPU time."""

import os
from contextlib import contextmanager

import pytest

from tests.support.installation import Installation
from tests.support.metrics import install_example_package
from tests.support.suite.order import fixtures_of_file
from tests.support.waiting import wait_for

_shared = {}


class SharedInstallation(Installation):
    earlier_output = ""

    def start(self):
        self.earlier_output += self.output if self.process else ""
        return super().start()


@contextmanager
def _sharing(name, tmp_path_factory, **environment):
    with SharedInstallation(tmp_path_factory.mktemp(name), **environment) as running:
        _shared[name] = running
        yield running
        del _shared[name]
    output = running.earlier_output + running.output
    assert "Traceback" not in output, output


@pytest.fixture(scope="session")
def example_package(tmp_path_factory):
    """A PYTHONPATH on which it is installed."""
    folder = install_example_package(tmp_path_factory.mktemp("packages"))
    return os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def installation(tmp_path_factory, example_package):
    """Shared by all tests that leave its processes alone. Each test adds buses of its own."""
    with _sharing("installation", tmp_path_factory, PYTHONPATH=example_package) as running:
        yield running


@pytest.fixture(scope="session")
def _fragile(tmp_path_factory, example_package):
    small = {"BUSBOARD_LOG_BYTES": "4MiB", "BUSBOARD_MAX_QUERY_ROWS": "50000"}
    with _sharing(
        "fragile", tmp_path_factory, PYTHONPATH=example_package, BUSBOARD_ZONE="east", **small
    ) as running:
        yield running


@pytest.fixture
def fragile(_fragile):
    """Shared by the tests that kill its processes. Its logs are small, so that they are trimmed."""

    def has_recovered():
        status = _fragile.poll("/status")
        holders = {each["worker"] for each in status.get("components", ()) if each["state"] != "disabled"}
        return len(status.get("workers", ())) == 2 and None not in holders

    wait_for(has_recovered, 60)
    return _fragile


@pytest.fixture(scope="module", autouse=True)
def _run_shared_installations_as_needed(request):
    used = fixtures_of_file(request.path)
    for name, running in _shared.items():
        if name not in used:
            running.stop()
        elif running.process.poll() is not None:
            running.start()
    yield
    # Or each file's buses and streams would go on ticking through all the files after it.
    for name, running in _shared.items():
        if name in used:
            running.retire_configuration()
