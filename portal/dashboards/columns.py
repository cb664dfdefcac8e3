"""A table's panel follows the names of its columns."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cep.expressions.renames import renamed_expression
from portal.configuration.changes import Change
from portal.configuration.specs import SettingsError
from portal.dashboards.models import Dashboard
from portal.dashboards.services import DASHBOARDS
from portal.streams.columns.changes import ColumnChange, write_carried


def _followed(panel: dict[str, Any], changes: Mapping[str, ColumnChange]) -> dict[str, Any]:
    if panel["kind"] != "table" or panel.get("table") not in changes:
        return panel
    new_names = changes[panel["table"]].new_names
    settings = {
        "sort": new_names.get(panel.get("sort", "")),
        "where": renamed_expression(panel.get("where", ""), new_names),
    }
    return panel | {name: value for name, value in settings.items() if value}


def follow_in_dashboards(change: Change, changes: Mapping[str, ColumnChange]) -> None:
    for board in Dashboard.objects.all():
        with suppress(
            SettingsError
        ):  # a panel also reads a column that is gone, which the plan lists as a loss
            write_carried(
                change, DASHBOARDS, board, panels=[_followed(each, changes) for each in board.panels]
            )
