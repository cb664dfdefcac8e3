import os
import re
import subprocess

import pytest

from bus.message import Message
from tests.support.installation import BUSBOARD
from tests.support.servers import RendezvousDaemon
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with RendezvousDaemon(tmp_path_factory.mktemp("daemon"), "--status-seconds", "0.3") as running:
        yield running


@pytest.fixture
def tool(daemon, tmp_path):
    """`busboard send` or `listen` as a Rendezvous user would type them, where there is no installation."""

    def start(command, *arguments):
        flags = ["-service", "rendezvous:7500", "-network", "", "-daemon", daemon.url]
        environment = os.environ | {"BUSBOARD_HOME": str(tmp_path / "absent"), "PYTHONPROFILEIMPORTTIME": "1"}
        with (tmp_path / f"{command}.log").open("w") as errors:
            process = subprocess.Popen(
                [*BUSBOARD, command, *flags, *arguments],
                env=environment,
                text=True,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        processes.append(process)
        return process

    processes = []
    yield start
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()
    assert not (tmp_path / "absent").exists()
    assert not any(
        re.search(r"\| +(django|celery)$", log.read_text(), re.M) for log in tmp_path.glob("*.log")
    )


def test_send_and_listen_stand_in_for_tibrvsend_and_tibrvlisten(tool):
    listener = tool("listen", "A.>", "--count", "2")
    assert listener.stdout.readline() == "tibrvlisten: Listening to subject A.>\n"
    sender = tool("send", "A.B", "hello world", '{"px":5.0,"qty":5}')
    assert sender.communicate()[0].splitlines()[0] == 'Publishing: subject=A.B "hello world"'
    stamp = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
    forms = re.findall(
        rf"^{stamp} \({stamp}\.\d{{9}}Z\): subject=A.B, message=(.*)$", listener.communicate()[0], re.M
    )
    assert forms == ['{DATA="hello world"}', "{px=5.000000 qty=5}"]


def test_bus_logs_typed_messages_and_shows_its_daemons(installation, daemon, tool):
    earlier = tool("listen", "EARLIER.*")
    earlier.stdout.readline()
    bus = installation.add_bus("rendezvous", service="7500", network="", daemon=daemon.url, subjects=[">"])
    installation.publish(bus, Message("Trades.Live", b'{"qty":5}', reply="_INBOX.7F000001.1.2"))
    (item,) = installation.get(f"/buses/{bus}/messages")["items"]
    assert (item["format"], item["preview"]) == ("rendezvous", "{qty=5}")
    assert "point to point" in installation.get(f"/buses/{bus}/messages/{item['id']}/counterpart")["reason"]

    def view():
        return installation.get(f"/buses/{bus}/daemons")

    wait_for(lambda: [listener["pattern"] for listener in view()["listeners"]] == [">", "EARLIER.*"])
    earlier.kill()
    wait_for(lambda: len(view()["listeners"]) == 1 and view()["hosts"][0]["totals"]["messages_sent"])
    assert view()["hosts"][0]["address"] == "127.0.0.1"
    assert installation.get(f"/buses/{bus}")["received"] == 1


@pytest.mark.parametrize("cause", ["code 5", "not the Rendezvous protocol"])
def test_refusal_and_garbage_show_their_cause(installation, daemon, nats_server, tool, cause):
    tool("listen", "A").stdout.readline()
    settings = (
        {"daemon": daemon.url, "network": "lan0"} if cause == "code 5" else {"daemon": str(nats_server.port)}
    )
    bus = installation.add_bus("rendezvous", "disconnected", **settings)
    assert cause in installation.get(f"/buses/{bus}")["last_error"]
    installation.add_bus("rendezvous", "disabled", name=bus, enabled=False, **settings)
