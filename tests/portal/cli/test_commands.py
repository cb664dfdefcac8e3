import json
import subprocess

import psutil
import pytest
import yaml


def test_applied_bus_runs_and_is_exported(installation, nats_server, tmp_path):
    file = tmp_path / "buses.yaml"
    file.write_text(f'buses: [{{name: applied, kind: nats, url: "{nats_server.url}"}}]')
    assert installation.run("apply", file).stdout == "bus applied created\n"
    installation.wait_for_bus("applied", state="connected")
    status = json.loads(installation.run("status", "--json").stdout)
    bridge = next(each for each in status["components"] if each["name"] == "applied")
    assert (bridge["kind"], bridge["state"], bridge["role"]) == ("bridge", "running", None)
    assert psutil.pid_exists(
        next(each["pid"] for each in status["workers"] if each["name"] == bridge["worker"])
    )
    assert "applied" in installation.run("status").stdout
    buses = {bus["name"]: bus for bus in yaml.safe_load(installation.run("export").stdout)["buses"]}
    assert (buses["applied"]["url"], buses["applied"]["writable"]) == (nats_server.url, False)


def test_what_listen_prints_can_be_sent_again(installation):
    bus = installation.add_bus()
    arguments = ["--bus", bus, "a.>", "a.*", "--where", "n > 1", "--count", 2, "--json"]
    with installation.spawn(
        "listen", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as listener:
        assert listener.stderr.readline().startswith("Listening to")
        installation.run("send", "--bus", bus, "a.b", *(f'{{"n":{n}.0}}' for n in range(1, 5)), "")
        lines = listener.stdout.read()
    assert listener.returncode == 0
    assert [json.loads(line)["text"] for line in lines.splitlines()] == ['{"n":2.0}', '{"n":3.0}']
    installation.run("send", "--bus", bus, "--file", "-", input=lines)
    installation.wait_for_bus(bus, received=7)
    previews = [item["preview"] for item in installation.get(f"/buses/{bus}/messages", limit=3)["items"]]
    assert previews == ['{"n":3.0}', '{"n":2.0}', ""]
    sends = [entry["detail"] for entry in installation.get_all("/audit") if entry["target"] == f"bus {bus}"]
    assert sends[:2] == ["2 messages, 18 bytes, to a.b", "5 messages, 36 bytes, to a.b"]


def test_file_with_a_mistake_sends_nothing(installation, tmp_path):
    bus, file = installation.add_bus(), tmp_path / "messages.jsonl"
    file.write_text('{"subject":"a","text":"1"}\n' * 3000 + '{"subject":"a.*","text":"2"}\n')
    assert "message 3001" in installation.run("send", "--bus", bus, "--file", file, check=False).stderr
    installation.run("send", "--bus", bus, "end", "")
    assert installation.wait_for_bus(bus, received=1)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["send", "a"], "SUBJECT and TEXT"),
        (["send", "--bus", "nowhere", "a", "b"], "there is no bus 'nowhere'"),
        (["listen", "a", "--where", "n >> 1"], "^"),
        (["apply", "absent.yaml"], "absent.yaml cannot be read"),
    ],
)
def test_failure_is_a_message_on_standard_error(installation, arguments, complaint):
    result = installation.run(*arguments, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr
