"""Every name that release 0.1.0 gave to programs is still there."""

from importlib import import_module

import pytest

from tests.support.installation import Installation
from tests.upgrade.interface import interface
from tests.upgrade.shop import RELEASE

RELEASED = (RELEASE / "interface.txt").read_text().splitlines()


def released(kind):
    return [line.split()[1:] for line in RELEASED if line.startswith(f"{kind} ")]


def test_routes_pages_commands_topics_and_tasks_keep_their_names_and_parameters():
    expected = {line for line in RELEASED if not line.startswith(("import ", "variable "))}
    assert sorted(expected - interface()) == []


@pytest.mark.parametrize(("module", "name"), [*released("import"), ("portal.cli", "main")])
def test_documented_import_works(module, name):
    assert hasattr(import_module(module), name)


def test_documented_variables_are_still_read(pytestconfig):
    files = (
        path for name in ("bus", "cep", "portal") for path in (pytestconfig.rootpath / name).rglob("*.py")
    )
    sources = "".join(path.read_text() for path in files)
    assert [name for (name,) in released("variable") if f'"{name}"' not in sources] == []


def test_every_yaml_key_is_still_read(tmp_path):
    new = Installation(tmp_path).prepare()
    created = new.run("apply", RELEASE / "configuration.yaml").stdout.splitlines()
    assert {line.rpartition(" ")[2] for line in created} == {"created"}
    again = new.run("apply", RELEASE / "export.yaml").stdout.splitlines()
    assert [line for line in again if not line.endswith(" unchanged")] == []
