"""Only a birth gives a metric's name and datatype. What it says is noted on each later message as that arrives.

So a message reads the same wherever it goes, whether or not its birth is still known, or still in force.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from bus.codecs.base import CodecError, too_deep
from bus.codecs.sparkplug.topics import NAMESPACE, read_topic
from bus.codecs.sparkplug.wire import Metric, Payload, Record, Template
from bus.limits import MAX_DECODED_BYTES, MAX_NESTING
from bus.message import Message

# A name and a datatype, by "#" and an alias, or by a name. A template's member has its parent's name before that.
Declarations = dict[str, tuple[str, int]]
# By device; the node's own are under "".
NodeBirths = dict[str, Declarations]

_decode = msgspec.json.Decoder(Declarations).decode


@lru_cache(maxsize=256)
def read_declarations(birth: str) -> Declarations:
    """Raises CodecError, since a file can hold anything."""
    try:
        return _decode(birth or "{}")
    except (msgspec.DecodeError, ValueError) as error:
        raise CodecError(f'{error}; write it like {{"#1": ["Temperature", 2]}}') from None


def key_of(metric: Record, parent: str) -> str:
    return parent + (metric.text(Metric.NAME) or f"#{metric.integer(Metric.ALIAS) or 0}")


def declared(metric: Record, parent: str, declarations: Declarations) -> tuple[str, int]:
    """A metric without a known name goes by "#" and its alias."""
    key = key_of(metric, parent)
    name, datatype = declarations.get(key, (key.removeprefix(parent), 0))
    return name, metric.integer(Metric.DATATYPE) or datatype


def _metrics(
    metrics: list[Record], declarations: Declarations, parent: str = "", depth: int = 1
) -> Iterator[tuple[Record, str]]:
    """With the members of templates, each beside its parent's name."""
    if depth > MAX_NESTING:
        raise too_deep("a template")
    for metric in metrics:
        yield metric, parent
        if Metric.TEMPLATE in metric:
            members = Record(metric.data(Metric.TEMPLATE)).records(Template.METRICS)
            inside = f"{parent}{declared(metric, parent, declarations)[0]}/"
            yield from _metrics(members, declarations, inside, depth + 1)


class Births:
    """The latest births among the messages that it is given, in their order. `changed` gathers their nodes."""

    def __init__(self, nodes: dict[str, NodeBirths] | None = None) -> None:
        self.nodes = nodes or {}
        self.changed: set[str] = set()

    def noted(self, message: Message) -> Message:
        topic = read_topic(message.subject) if NAMESPACE in message.subject else None
        if topic is None or message.birth or len(message.payload) > MAX_DECODED_BYTES:
            return message
        with suppress(CodecError):
            if topic.is_birth:
                declarations = _declarations(Record(message.payload).records(Payload.METRICS))
                # A node's birth ends those of its devices. A broker's copies come in any order.
                kept = self.nodes.get(topic.node, {}) if topic.device or topic.is_copy else {}
                self.nodes[topic.node] = kept | {topic.device: declarations}
                self.changed.add(topic.node)
            elif known := self.nodes.get(topic.node, {}).get(topic.device):
                metrics = _metrics(Record(message.payload).records(Payload.METRICS), known)
                if used := {key: known[key] for each in metrics if (key := key_of(*each)) in known}:
                    return replace(message, birth=msgspec.json.encode(used).decode())
        return message


def _declarations(metrics: list[Record]) -> Declarations:
    found: Declarations = {}
    for metric, parent in _metrics(metrics, {}):
        found[key_of(metric, parent)] = declaration = declared(metric, parent, {})
        if (alias := metric.integer(Metric.ALIAS)) is not None:
            found[f"{parent}#{alias}"] = declaration
    return found
