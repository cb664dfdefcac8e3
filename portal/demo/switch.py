from pathlib import Path

from portal.accounts.audit import command_line_principal
from portal.configuration import sections
from portal.configuration.items import Source, read_text
from portal.demo.models import Demo
from portal.streams.models import Stream
from portal.traffic.models import LOCAL_BUS, Bus

LABEL = "Simulated: the demo publishes everything under demo.>"

_PUBLISHING = (
    "adapters: [{name: demo-stuck, direction: output, bus: local, subject: demo.stuck, stream: DemoStuck}]"
)


def set_demo(running: bool) -> None:
    """Each start of `up` decides. What the user has written or changed is left alone."""
    Demo.objects.all().delete()
    old, new = ("", LABEL) if running else (LABEL, "")
    Bus.objects.filter(name=LOCAL_BUS, description=old).update(description=new)
    if not running:
        return
    Demo.objects.create()
    if not Stream.objects.filter(name__startswith="Demo").exists():
        folder = Path(__file__).parent
        sources = [Source("the demo", read_text(folder / "floor.yaml"), folder)]
        if Bus.objects.get(name=LOCAL_BUS).writable:
            sources.append(Source("the demo", _PUBLISHING))
        sections.apply(command_line_principal(), sources)
