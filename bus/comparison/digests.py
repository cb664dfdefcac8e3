"""A summary of fields under the rules, by which counterparts are found without comparing all with all."""

import math
from collections.abc import Hashable
from decimal import Decimal, InvalidOperation

from bus.comparison.rules import Rules, treatments
from bus.fields import (
    CONTAINER_TYPES,
    NUMBER_TYPES,
    Field,
    FieldPath,
    FieldType,
    children_with_paths,
    field_text,
)


def exact_number(field: Field) -> Decimal | None:
    """A finite number as it is shown, so that 1.1 - 1.0 is 0.1 and 64-bit integers keep their digits."""
    if field.type not in NUMBER_TYPES:
        return None
    try:
        number = Decimal(field_text(field))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 10_000 else None


class Digest:
    """Fields that are the same under the rules have the same `key`, and totals within `slack`."""

    def __init__(self, field: Field, path: FieldPath, rules: Rules) -> None:
        self._rules, self._treatment = rules, treatments(rules)
        self.total = self.slack = 0.0  # of the numbers that have a tolerance
        self.values: set[int] = set()
        self.key = self._key(field, path)

    def may_equal(self, second: "Digest") -> bool:
        return self.key == second.key and abs(self.total - second.total) <= self.slack

    def distance(self, other: "Digest") -> float:
        """The share of values that only one of the two has."""
        return len(self.values ^ other.values) / (len(self.values | other.values) or 1)

    def _key(self, field: Field, path: FieldPath) -> int:
        if field.type not in CONTAINER_TYPES:
            return hash((field.id, self._scalar(field, path)))
        parts = [
            (child.key, self._key(child, place))
            for place, child in children_with_paths(field, path)
            if not self._treatment(place).is_ignored
        ]
        is_in_order = field.type is FieldType.MSG and not self._rules.ignore_field_order
        names = tuple(name for name, _ in parts) if is_in_order else ()
        parts.sort(key=None if self._rules.ignore_item_order else lambda part: part[0])
        return hash((field.type, field.id, names, *parts))

    def _scalar(self, field: Field, path: FieldPath) -> Hashable:
        _, tolerance, pattern = self._treatment(path)
        text = field_text(field)
        self.values.add(hash((path, text)))
        if pattern:
            return "matches" if pattern.matches(text) else id(self)
        number = exact_number(field)
        if number is None:
            return field.type, text
        if tolerance is None:
            return field.type, number
        if math.isfinite(rounded := float(number)) and abs(rounded) < 1e200:
            self.total += rounded
            self.slack += (
                max(tolerance.absolute, tolerance.relative * abs(rounded)) * (1 + 1e-9) + abs(rounded) * 1e-12
            )
        return "number"
