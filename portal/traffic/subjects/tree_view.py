"""The part of a subject tree that one viewer has open, as rows."""

from collections.abc import Iterator, Mapping

from bus.times import format_time
from portal.traffic.schemas import TreeFrame, TreeMore, TreeParams, TreeRow
from portal.traffic.subjects.index import SubjectIndex
from portal.traffic.subjects.rates import HISTORY_SECONDS
from portal.traffic.subjects.tree import Node

DEFAULT_CHILDREN = 200
MAX_ROWS = 2000
# Subjects can be long; this keeps a frame well under what a socket takes.
_MAX_TEXT_BYTES = 250_000
_RATE_SECONDS = 3


class TreeView:
    def __init__(self, index: SubjectIndex, params: TreeParams, now_second: int) -> None:
        self._tree = index.tree
        self._params = params
        self._now_second = now_second
        self._known_seconds = min(max(now_second - index.history_from_second, 1), HISTORY_SECONDS)
        self._rows_left, self._bytes_left = MAX_ROWS, _MAX_TEXT_BYTES

    def frame(self) -> TreeFrame:
        tree, search = self._tree, self._params.search.strip().casefold()
        if search:
            found = [tree.leaves[name] for name in tree.names_in_order() if search in name.casefold()]
            rows = list(self._rows("", found, 0, {"": self._params.expanded.get("", DEFAULT_CHILDREN)}))
        else:
            rows = list(self._rows("", tree.root.children_in_order(), 0, self._params.expanded))
        return TreeFrame(
            total=self._row(tree.root, 0) if tree.leaves else None, rows=rows, evicted=tree.evicted
        )

    def _rows(
        self, parent: str, nodes: list[Node], depth: int, expanded: Mapping[str, int]
    ) -> Iterator[TreeRow | TreeMore]:
        shown = 0
        for node in nodes[: max(expanded.get(parent, DEFAULT_CHILDREN), 1)]:
            if self._rows_left <= 0 or self._bytes_left <= 0:
                break
            shown += 1
            self._rows_left -= 1
            self._bytes_left -= 2 * len(node.pattern.encode())
            yield self._row(node, depth)
            if node.children and node.pattern in expanded:
                yield from self._rows(node.pattern, node.children_in_order(), depth + 1, expanded)
        if shown < len(nodes):
            yield TreeMore(parent=parent, depth=depth, more=len(nodes) - shown)

    def _row(self, node: Node, depth: int) -> TreeRow:
        history = self._tree.history.of(node.slot, self._now_second)[-self._known_seconds :]
        latest = history[-_RATE_SECONDS:]
        return TreeRow(
            pattern=node.pattern,
            label=node.subject if self._params.search.strip() else node.label,
            depth=depth,
            branch=node.children is not None,
            subjects=node.subjects,
            count=node.count,
            rate=round(sum(latest) / len(latest), 1),
            sparkline=history,
            last_seen=format_time(node.last_us),
        )
