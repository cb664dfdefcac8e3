"""The `buses` section of the YAML."""

from collections.abc import Iterator
from typing import Any

from bus.transports import KINDS
from bus.transports.base import OptionError
from portal.buses import protobuf_configuration
from portal.buses.models import DEFAULT_METRICS_DEPTH, LOCAL_BUS, Bus
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section


def _read_bus(item: Item) -> Bus:
    name, kind = item.name(), KINDS[item.choice("kind", list(KINDS))]
    bus = Bus.objects.filter(name=name).first() or Bus(name=name, kind=kind.name)
    if bus.kind != kind.name:
        raise item.error("kind", f"it is a {bus.kind} bus, and a bus keeps its kind; use another name")
    bus.description = item.text("description", "")
    bus.writable = item.flag("writable", name == LOCAL_BUS)
    bus.enabled = item.flag("enabled", True)
    bus.metrics_depth = item.number("metrics_depth", DEFAULT_METRICS_DEPTH)
    bus.partitions = item.number("partitions", 1)
    given = {
        option.name: item.document(option.name) if option.document else item.joined(option.name)
        for option in kind.options
    }
    subjects, exclude = item.texts("subjects"), item.texts("exclude") or []
    follow_clients = item.flag("follow_clients", kind.can_follow and subjects is None)
    rolling = item.text("rolling_age", ""), item.text("rolling_size", "")
    item.refuse_unknown_keys()
    try:
        bus.set_rolling(*rolling)
        bus.set_options({name: value for name, value in given.items() if value is not None})
        bus.set_patterns(subjects, exclude, follow_clients=follow_clients)
    except OptionError as error:
        raise item.error(error.option, error.problem) from None
    return bus


def _export_buses() -> Iterator[dict[str, Any]]:
    for bus in Bus.objects.all():
        optional = {"description": bus.description, "exclude": bus.exclude}
        yield {
            "name": bus.name,
            "kind": bus.kind,
            **bus.shown_options(),
            **({"follow_clients": True} if bus.follow_clients else {}),
            **({"subjects": bus.subjects} if bus.subjects or not bus.follow_clients else {}),
            **{key: value for key, value in optional.items() if value},
            **({"partitions": bus.partitions} if bus.partitions > 1 else {}),
            **({"metrics_depth": bus.metrics_depth} if bus.metrics_depth != DEFAULT_METRICS_DEPTH else {}),
            **bus.rolling_texts(),
            "writable": bus.writable,
            "enabled": bus.enabled,
        }


SECTIONS.register(Section("buses", "bus", _read_bus, _export_buses))
SECTIONS.register(protobuf_configuration.SECTION)
