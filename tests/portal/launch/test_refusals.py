"""`Installation.run` also fails on any traceback."""

import socket

import pytest

from tests.support.servers import free_port


def refusal(installation, *arguments, **environment):
    installation.environment |= environment
    result = installation.run(*arguments, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def up_refusal(installation, *arguments, **environment):
    return refusal(installation, "up", "--port", installation.port, *arguments, **environment)


def test_busy_port(unstarted):
    with socket.create_server(("127.0.0.1", unstarted.port)):
        message = up_refusal(unstarted)
    assert f"port {unstarted.port} on 127.0.0.1 is already in use" in message
    assert "--port" in message


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{port}", "cannot use the Redis at REDIS_URL"),
        ("REDIS_URL", "hunter2@localhost", "REDIS_URL is not a Redis URL"),
        ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1:{port}/x", "cannot use the database at"),
        ("DATABASE_URL", "me:hunter2@localhost", "DATABASE_URL is not a PostgreSQL or SQLite URL"),
        ("BUSBOARD_PUBLIC_URL", "example.com/bus", "the public URL 'example.com/bus' is not valid"),
    ],
)
def test_bad_setting_is_named_without_its_password(unstarted, variable, value, expected):
    message = up_refusal(unstarted, **{variable: value.format(port=free_port())})
    assert expected in message
    assert "hunter2" not in message


def test_data_folder_that_is_a_file(unstarted):
    unstarted.home.touch()
    assert f"cannot use {unstarted.home} as the data folder" in up_refusal(unstarted)


def test_damaged_database_is_named_and_left_alone(unstarted):
    unstarted.home.mkdir()
    database = unstarted.home / "busboard.sqlite3"
    database.write_text("not a database" * 100)
    assert f"cannot use the database {database}" in up_refusal(unstarted)
    assert database.read_text() == "not a database" * 100


@pytest.mark.parametrize(
    ("programs", "line"),
    [
        pytest.param({"dnf": ""}, "sudo dnf install valkey", id="no-redis"),
        pytest.param(
            {"brew": "", "redis-server": "echo Redis server v=6.2.1"}, "brew install redis", id="old"
        ),
        pytest.param({"apk": "", "conda": "exit 1"}, "sudo apk add redis", id="failed-fetch"),
    ],
)
def test_without_redis_it_prints_the_install_line(unstarted, tmp_path, programs, line):
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    assert up_refusal(unstarted, PATH=str(tmp_path)).endswith(f"install it with:\n  {line}\n")


@pytest.mark.parametrize(
    "command", ["status", "export", "send a b", "listen a", "user list", "token create ci", "worker"]
)
def test_commands_without_an_installation(unstarted, command):
    message = refusal(unstarted, *command.split())
    assert f"there is no installation in {unstarted.home}; run `busboard up` first" in message
    assert not unstarted.home.exists()
