"""Comparing messages, and lists of them, under rules. See docs/files.md."""

from bus.comparison.lists import Pair, compare_lists
from bus.comparison.messages import Difference, Kind, compare_messages
from bus.comparison.rules import Pattern, Rules, RulesError, Tolerance, read_rules

__all__ = [
    "Difference",
    "Kind",
    "Pair",
    "Pattern",
    "Rules",
    "RulesError",
    "Tolerance",
    "compare_lists",
    "compare_messages",
    "read_rules",
]
