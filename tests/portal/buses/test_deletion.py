import subprocess

from bus.message import Message
from tests.support.servers import MosquittoServer
from tests.support.waiting import wait_for

# In one transaction, so that no worker ever sees it missing.
_ADD_AGAIN = """
from django.db import transaction
from portal.buses.models import Bus
with transaction.atomic():
    bus = Bus.objects.get(name={name!r})
    Bus.objects.filter(pk=bus.pk).delete()
    bus.pk = None
    bus.save()
"""


def test_bus_that_is_added_again_under_its_name_starts_empty(installation, started, tmp_path):
    url = started(MosquittoServer(tmp_path)).url
    bus = installation.add_bus("mqtt", url=url, rolling_age="1h")
    installation.publish(
        bus, Message("old", b"1"), Message("door", b"open", headers=(("mqtt:retain", "true"),))
    )
    assert len(installation.get(f"/buses/{bus}/subjects")["items"]) == 2
    old_id = installation.get(f"/buses/{bus}/messages")["items"][-1]["id"]

    shell = [installation.command[0], "-m", "django", "shell", "--settings", "portal.settings", "-c"]
    subprocess.run([*shell, _ADD_AGAIN.format(name=bus)], env=installation.environment, check=True)
    assert "old" not in [each["subject"] for each in installation.get(f"/buses/{bus}/messages")["items"]]
    installation.wait_for_bus(bus, state="connected", received=1)
    installation.publish(bus, Message("new"))

    page = installation.get(f"/buses/{bus}/messages")
    assert ([each["subject"] for each in page["items"]], page["marks"]) == (["new", "door"], [])
    counts = {each["subject"]: each["count"] for each in installation.get(f"/buses/{bus}/subjects")["items"]}
    assert counts == {"door": 1, "new": 1}
    assert installation.api.get(f"/buses/{bus}/messages/{old_id}").is_client_error
    assert wait_for(lambda: installation.component("rolling", bus)["state"] == "running")
