import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bus.message import Message
from tests.support.installation import Installation
from tests.support.visits import load_page, printed_link, visitor

PACKAGES = ("bus", "cep", "portal")


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


@pytest.fixture
def source(tmp_path, pytestconfig):
    """A copy, because a build writes into its checkout. Pages that are up to date are not built again."""
    ignored = shutil.ignore_patterns(
        ".git", ".venv", ".tools", ".hypothesis", ".*_cache", "__pycache__", "node_modules", "dist"
    )
    return shutil.copytree(pytestconfig.rootpath, tmp_path / "source", ignore=ignored)


@pytest.mark.timeout(600)  # stale pages are built first
@pytest.mark.drill
def test_wheel_built_from_the_source_distribution_runs_with_its_pages(source, tmp_path, started):
    build = python("-m", "build", "--no-isolation", cwd=source)
    assert build.returncode == 0, build.stdout
    (wheel,) = source.glob("dist/*.whl")
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
        packed = set(map(Path, archive.namelist()))
    files = {path for package in PACKAGES for path in (source / package).rglob("[!.]*") if path.is_file()}
    assert not {path.relative_to(source) for path in files} - packed

    # The dependencies are this environment's; the wheel's packages come before the checkout's.
    up = started(Installation(tmp_path, "--workers", "1", PYTHONPATH=str(site)))
    where = python("-c", "import portal; print(portal.__file__)", env=up.environment, cwd=up.folder)
    assert Path(where.stdout.strip()).is_relative_to(site)
    with visitor() as browser:
        assert any("/app/assets/" in path for path in load_page(browser, printed_link(up)))
        load_page(browser, f"{up.url}/admin/")
    up.publish("local", Message("small", b'{"n": 1}'), Message("large", b'{"n": 9}'))
    assert [each["subject"] for each in up.get_all("/buses/local/messages", where="n > 5")] == ["large"]


def test_old_node_stops_the_build_with_a_clear_message(source, tmp_path):
    shutil.rmtree(source / "portal/static/app", ignore_errors=True)
    programs = tmp_path / "bin"
    programs.mkdir()
    for name, script in {"node": "echo v18.19.0", "npm": "echo 9.2.0", "micromamba": "exit 1"}.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    build = python("-m", "build", "--no-isolation", "--wheel", cwd=source, env=environment)
    assert build.returncode != 0
    assert "needs Node.js 20.19+ or 22.12+" in build.stdout
    assert "found: Node.js v18.19.0" in build.stdout
    assert not list(source.glob("dist/*.whl"))
