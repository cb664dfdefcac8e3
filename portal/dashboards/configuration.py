"""The `dashboards` section of the YAML."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from bus.errors import BusboardError
from bus.text.durations import duration_text
from portal.accounts.audit import command_line_principal
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section
from portal.dashboards.models import Dashboard
from portal.dashboards.panels import stored_panels
from portal.dashboards.schemas import MAX_PANELS, Panel


def _read_panel(item: Item, earlier: list[Panel]) -> Panel:
    given: dict[str, Any] = {
        name: item.texts(name) if isinstance(field.default, list) else item.optional_text(name)
        for name, field in Panel.model_fields.items()
    }
    item.refuse_unknown_keys()
    given["y"] = given["y"] or max((each.y + each.height for each in earlier), default=0)
    try:
        return Panel.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise item.error(str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]) from None


def _read(item: Item) -> Dashboard:
    name, panels = item.name(), list[Panel]()
    board = Dashboard.objects.filter(name=name).first() or Dashboard(name=name)
    board.title, board.owner, board.home = (
        item.text("title", ""),
        item.text("owner", ""),
        item.flag("home", False),
    )
    board.range_seconds = max(round(item.seconds("range", 3600)), 1)
    for each in item.items("panels", f"{item.label}: panel"):
        panels.append(_read_panel(each, panels))
    item.refuse_unknown_keys()
    try:
        if len(panels) > MAX_PANELS:
            raise BusboardError(f"there are {len(panels)}; a dashboard may have {MAX_PANELS}")
        board.panels = stored_panels(command_line_principal(), panels, board.panels)
    except BusboardError as error:
        raise item.error("panels", str(error)) from None
    return board


def _export() -> Iterator[dict[str, Any]]:
    for board in Dashboard.objects.all():
        optional = {name: getattr(board, name) for name in ("title", "owner", "home") if getattr(board, name)}
        panels = [{"kind": each["kind"], "y": 0} | each for each in board.panels]
        yield {"name": board.name, **optional, "range": duration_text(board.range_seconds), "panels": panels}


SECTIONS.register(Section("dashboards", "dashboard", _read, _export))
