"""The subject tree: counts and recent history for each subject, summed up its branches. No I/O."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from bus.subjects import Syntax
from portal.traffic.subjects.rates import History

# Whatever lies deeper stays together in the leaf's label.
_MAX_DEPTH = 24
_ITSELF, _EMPTY = "(itself)", "(empty)"


class Node:
    """A leaf is a subject; a branch is all the subjects below it. `pattern` selects either."""

    __slots__ = (
        "_in_order",
        "children",
        "count",
        "label",
        "last_us",
        "parent",
        "pattern",
        "sequence",
        "slot",
        "subject",
        "subjects",
    )

    def __init__(
        self, pattern: str, label: str, parent: "Node | None", slot: int, subject: str | None = None
    ) -> None:
        self.pattern = pattern
        self.subject = subject or ""
        self.label = label
        self.parent = parent
        self.children: set[Node] | None = set() if subject is None else None
        self.count = self.subjects = self.sequence = self.last_us = 0
        self.slot = slot  # in the tree's history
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


class SubjectTree:
    def __init__(self, syntax: Syntax, max_subjects: int) -> None:
        self._syntax = syntax
        self._max_subjects = max_subjects
        self.history = History()
        # MQTT has no pattern for all topics, and its `a/#` matches `a`, which then belongs in that branch.
        self.root = Node(
            syntax.everything if syntax.matches_all(syntax.everything) else "",
            "",
            None,
            self.history.new_slot(),
        )
        self._branch_holds_its_name = syntax.matcher([syntax.below(["a"])])("a")
        self.branches: dict[str, Node] = {}
        self.leaves: dict[str, Node] = {}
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

    def add(
        self, subjects: Sequence[str], sequences: Iterable[int], times: Iterable[int], second: int
    ) -> None:
        """Counts a batch. A web process does this for every message, so the loops are kept bare."""
        known = self.leaves.get
        leaves = [known(subject) or self._leaf_for(subject) for subject in subjects]
        counts = self.history.counts_at(second)
        for leaf, sequence, time_us in zip(leaves, sequences, times, strict=True):
            leaf.count += 1
            leaf.sequence = sequence
            leaf.last_us = time_us
            counts[leaf.slot] += 1
        parents = [leaf.parent for leaf in leaves]
        newest = dict(zip(parents, leaves, strict=True))
        for node, count in Counter(parents).items():
            leaf = newest[node]
            while node:
                node.count += count
                counts[node.slot] += count
                if leaf.sequence > node.sequence:
                    node.sequence, node.last_us = leaf.sequence, leaf.last_us
                node = node.parent
        if len(self.leaves) > 1.25 * self._max_subjects:
            self.evict()

    def add_history(self, names: Iterable[str], second: int) -> None:
        """For messages that a snapshot has counted already."""
        counts = self.history.counts_at(second)
        for node, count in Counter(map(self.leaves.get, names)).items():
            while node:
                counts[node.slot] += count
                node = node.parent

    def evict(self) -> None:
        """The longest idle subjects give way. It sorts them all, so it is not done for every batch."""
        if (excess := len(self.leaves) - self._max_subjects) > 0:
            for leaf in sorted(self.leaves.values(), key=attrgetter("sequence"))[:excess]:
                self._remove(self.leaves.pop(leaf.subject))

    def _leaf_for(self, subject: str) -> Node:
        name = self._syntax.fold(subject)
        return self.leaves.get(name) or self._add_leaf(name)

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
        leaf = self.leaves[name] = Node(
            syntax.exactly(name), label or _EMPTY, parent, self.history.new_slot(), name
        )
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
            branch = self.branches[pattern] = Node(
                pattern, elements[-1] or _EMPTY, parent, self.history.new_slot()
            )
            parent.adopt(branch)
            if self._branch_holds_its_name and (
                leaf := self.leaves.get(self._syntax.separator.join(elements))
            ):
                branch.take_in(leaf)
                self.history.copy(leaf.slot, branch.slot)
        return self.branches[pattern]

    def _remove(self, leaf: Node) -> None:
        count = leaf.count
        for node in leaf.lineage():
            node.subjects -= 1
            node.count -= count
            if node.parent and not node.subjects:
                node.parent.disown(node)
                self.history.release(node.slot)
                if node is not leaf:
                    del self.branches[node.pattern]
        self.evicted += 1
        self._names_in_order = None
