from portal.demo.models import Demo
from portal.traffic.models import LOCAL_BUS, Bus

LABEL = "Simulated: the demo publishes everything under demo.>"


def set_demo(running: bool) -> None:
    """Each start of `up` decides. The label goes only where the user has written nothing."""
    Demo.objects.all().delete()
    if running:
        Demo.objects.create()
    old, new = ("", LABEL) if running else (LABEL, "")
    Bus.objects.filter(name=LOCAL_BUS, description=old).update(description=new)
