"""The `lists` and `comparisons` sections of the YAML."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bus.comparison import Pattern, Rules, Tolerance
from bus.errors import BusboardError
from bus.files import read_file, read_messages
from bus.files.lines import write_line
from bus.limits import KIB
from bus.message import Message
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section
from portal.workbench.comparisons import stored_settings
from portal.workbench.lists import all_lists, within_limits
from portal.workbench.models import ComparisonRules, MessageList

# A YAML file may have 4 MiB in all.
_MAX_EXPORTED_BYTES = 256 * KIB


def _given_messages(item: Item) -> Iterable[Message] | None:
    lines, path = item.optional_text("messages"), item.optional_text("messages_file")
    if not path:
        return None if lines is None else read_file(io.BytesIO(lines.encode()), "messages.jsonl")
    if lines:
        raise item.error("messages_file", "messages is given too; keep one")
    if item.source.folder is None:
        raise item.error("messages_file", "only `busboard apply` reads files; give the lines as messages")
    return read_messages(item.source.folder / Path(path).expanduser(), item.source.charset)


def _read_list(item: Item) -> MessageList:
    name = item.name()
    row = MessageList.objects.filter(name=name).first() or MessageList(name=name)
    row.owner, messages = item.text("owner", row.owner), _given_messages(item)
    item.refuse_unknown_keys()
    try:
        if messages is not None:
            row.hold(within_limits(messages))
    except BusboardError as error:
        raise item.error("messages" if item.has("messages") else "messages_file", str(error)) from None
    return row


def _export_lists() -> Iterator[dict[str, Any]]:
    for row in all_lists().iterator(1):
        entry = {"name": row.name} | ({"owner": row.owner} if row.owner else {})
        if len(row.content) <= _MAX_EXPORTED_BYTES:
            entry["messages"] = "".join(write_line(message).decode() + "\n" for message in row.messages())
        yield entry


def _given(item: Item, keys: Iterable[str]) -> dict[str, str]:
    return {key: text for key in keys if (text := item.optional_text(key)) is not None}


def _read_comparison(item: Item) -> ComparisonRules:
    name = item.name()
    given: dict[str, Any] = {"ignore": item.texts("ignore") or []}
    for key in Rules.__struct_fields__:
        if isinstance(default := getattr(Rules(), key), bool):
            given[key] = item.flag(key, default)
    for key, shape in (("tolerances", Tolerance), ("patterns", Pattern)):
        parts = item.items(key, f"{item.label}: {key}")
        given[key] = [_given(part, shape.__struct_fields__) for part in parts]
        for part in parts:
            part.refuse_unknown_keys()
    item.refuse_unknown_keys()
    row = ComparisonRules.objects.filter(name=name).first() or ComparisonRules(name=name)
    try:
        row.settings = stored_settings(given)
    except BusboardError as error:
        raise item.error(None, str(error)) from None
    return row


def _export_comparisons() -> Iterator[dict[str, Any]]:
    return ({"name": row.name, **row.settings} for row in ComparisonRules.objects.all())


SECTIONS.register(Section("lists", "list", _read_list, _export_lists))
SECTIONS.register(Section("comparisons", "comparison", _read_comparison, _export_comparisons))
