"""The subject tree: counts and recent history for each subject, summed up its branches. No I/O."""

from array import array
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping

from bus.subjects import Syntax

HISTORY_SECONDS = 30
# Whatever lies deeper stays together in the leaf's label.
_MAX_DEPTH = 24
_ITSELF, _EMPTY = "(itself)", "(empty)"
_NO_HISTORY = bytes(4 * (HISTORY_SECONDS + 1))


class Node:
    """A leaf is a subject; a branch is all the subjects below it. `pattern` selects either."""

    __slots__ = (
        "_history",
        "_history_second",
        "_in_order",
        "children",
        "count",
        "label",
        "last_us",
        "parent",
        "pattern",
        "sequence",
        "subject",
        "subjects",
    )

    def __init__(self, pattern: str, label: str, parent: "Node | None", subject: str | None = None) -> None:
        self.pattern = pattern
        self.subject = subject or ""
        self.label = label
        self.parent = parent
        self.children: set[Node] | None = set() if subject is None else None
        self.count = self.subjects = self.sequence = self.last_us = self._history_second = 0
        self._history = array("I", _NO_HISTORY)
        self._in_order: list[Node] | None = None

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def children_in_order(self) -> list["Node"]:
        if self._in_order is None:
            self._in_order = sorted(
                self.children or (), key=lambda child: (child.label, child.children is not None)
            )
        return self._in_order

    def adopt(self, child: "Node") -> None:
        assert self.children is not None
        self.children.add(child)
        self._in_order = None

    def disown(self, child: "Node") -> None:
        assert self.children is not None
        self.children.remove(child)
        self._in_order = None

    def take_in(self, leaf: "Node") -> None:
        """Moves a leaf from beside this new branch into it."""
        assert leaf.parent is not None
        leaf.parent.disown(leaf)
        leaf.parent, leaf.label = self, _ITSELF
        self.adopt(leaf)
        self.count, self.subjects, self.sequence, self.last_us = leaf.count, 1, leaf.sequence, leaf.last_us
        self._history, self._history_second = leaf._history[:], leaf._history_second

    def note(self, second: int, count: int) -> None:
        """Seconds must not go backwards, and do not in a log."""
        history, passed = self._history, second - self._history_second
        if passed > HISTORY_SECONDS:
            history = self._history = array("I", _NO_HISTORY)
        elif passed > 0:
            del history[:passed]
            history.frombytes(_NO_HISTORY[: 4 * passed])
        self._history_second = second
        history[-1] += count

    def history(self, now_second: int) -> list[int]:
        """The counts of the whole seconds before `now_second`, oldest first."""
        passed = min(max(now_second - self._history_second, 0), HISTORY_SECONDS + 1)
        return (self._history[passed:].tolist() + [0] * passed)[:HISTORY_SECONDS]


class SubjectTree:
    def __init__(self, syntax: Syntax, max_subjects: int) -> None:
        self._syntax = syntax
        self._max_subjects = max_subjects
        # MQTT has no pattern for all topics, and its `a/#` matches `a`, which then belongs in that branch.
        self.root = Node(syntax.everything if syntax.matches_all(syntax.everything) else "", "", None)
        self._branch_holds_its_name = syntax.matcher([syntax.below(["a"])])("a")
        self.branches: dict[str, Node] = {}
        self.leaves: OrderedDict[str, Node] = OrderedDict()  # the longest idle first
        self.evicted = 0
        self._names_in_order: list[str] | None = None

    def names_in_order(self) -> list[str]:
        if self._names_in_order is None:
            self._names_in_order = sorted(self.leaves)
        return self._names_in_order

    def restore(self, name: str, count: int, sequence: int, time_us: int) -> None:
        """Adds a subject from a snapshot; give them in the order of their sequence numbers."""
        for node in self._add_leaf(name).lineage():
            node.count += count
            node.sequence, node.last_us = sequence, time_us

    def add(self, counts: Mapping[str, int], last: Mapping[str, tuple[int, int]], second: int) -> None:
        """Counts a batch. `last` gives each subject's last sequence number and time."""
        leaves = self.leaves
        by_parent: Counter[Node] = Counter()
        for name, count in counts.items():
            leaf = leaves.get(name) or self._add_leaf(name)
            leaves.move_to_end(name)
            leaf.count += count
            leaf.note(second, count)
            leaf.sequence, leaf.last_us = last[name]
            parent = leaf.parent or self.root
            by_parent[parent] += count
            if leaf.sequence > parent.sequence:
                parent.sequence, parent.last_us = last[name]
        for parent, count in by_parent.items():
            for node in parent.lineage():
                node.count += count
                node.note(second, count)
                if parent.sequence > node.sequence:
                    node.sequence, node.last_us = parent.sequence, parent.last_us
        while len(leaves) > self._max_subjects:
            self._remove(leaves.popitem(last=False)[1])

    def add_history(self, counts: Mapping[str, int], second: int) -> None:
        """For messages that a snapshot has counted already."""
        for name, count in counts.items():
            for node in self.leaves[name].lineage() if name in self.leaves else ():
                node.note(second, count)

    def _add_leaf(self, name: str) -> Node:
        syntax = self._syntax
        elements = syntax.split(name)
        depth = min(len(elements) - 1, _MAX_DEPTH)
        label = syntax.separator.join(elements[depth:])
        if syntax.inbox_prefix and name.startswith(syntax.inbox_prefix):
            depth, label = 0, elements[0]
        elif self._branch_holds_its_name and syntax.below(elements) in self.branches:
            depth, label = len(elements), _ITSELF
        parent = self._branch(elements[:depth])
        leaf = self.leaves[name] = Node(syntax.exactly(name), label or _EMPTY, parent, name)
        parent.adopt(leaf)
        for node in leaf.lineage():
            node.subjects += 1
        self._names_in_order = None
        return leaf

    def _branch(self, elements: list[str]) -> Node:
        if not elements:
            return self.root
        pattern = self._syntax.below(elements)
        if pattern not in self.branches:
            parent = self._branch(elements[:-1])
            branch = self.branches[pattern] = Node(pattern, elements[-1] or _EMPTY, parent)
            parent.adopt(branch)
            if self._branch_holds_its_name and (
                leaf := self.leaves.get(self._syntax.separator.join(elements))
            ):
                branch.take_in(leaf)
        return self.branches[pattern]

    def _remove(self, leaf: Node) -> None:
        count = leaf.count
        for node in leaf.lineage():
            node.subjects -= 1
            node.count -= count
            if node.parent and not node.subjects:
                node.parent.disown(node)
                if node is not leaf:
                    del self.branches[node.pattern]
        self.evicted += 1
        self._names_in_order = None
