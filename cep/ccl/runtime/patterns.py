"""The search for a pattern. A partial match is known by the numbers of its rows."""

from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence

from cep.ccl.errors import past_limit
from cep.ccl.plans.patterns import PatternPlan
from cep.ccl.runtime.contents import Contents, PartialMatch
from cep.ccl.runtime.feeds import RowFeed, can_match
from cep.ccl.runtime.results import Results
from cep.ccl.runtime.snapshots import Records, dump_all, load_all
from cep.ccl.runtime.stages import NEVER, Key
from cep.columns import Row

_Numbers = tuple[int, ...]
_Partial = tuple[_Numbers, Row]


class PatternMatcher(RowFeed):
    fires_after_arrivals = True

    def __init__(self, plan: PatternPlan, results: Results, limit: int) -> None:
        super().__init__(results)
        self._plan, self._limit = plan, limit
        self._steps = 0  # only ever rises
        self._full_length = len(plan.offsets)
        self._ends_absent = plan.steps[-1].is_absent
        # The partial matches that begin with one row run out together. The first to run out is in front.
        self._families: OrderedDict[int, tuple[int, dict[_Numbers, Row]]] = OrderedDict()
        # For each step, the partial matches that wait for it, by key and oldest first.
        self._waiting: list[dict[Key, OrderedDict[_Numbers, Row]]] = [{} for _ in plan.steps]
        self._watchers = [
            [
                (step.match_key, self._waiting[at])
                for at, step in enumerate(plan.steps)
                if step.length == length
            ]
            for length in range(self._full_length + 1)
        ]
        self._users: dict[int, set[_Numbers]] = {}  # for ONCE, the partial matches that each row is in
        self._held = 0

    def _arrive(self, stream: int, time: int, row: Row) -> int:
        before = self._steps
        # All is looked up before anything changes, so that a row never follows or cancels itself.
        cancelled: list[_Numbers] = []
        extended: list[Collection[_Partial]] = []
        matches: list[_Partial] = []
        for step, waiting in zip(self._plan.steps, self._waiting, strict=True):
            if step.stream != stream or not (step.accepts is None or step.accepts(row)):
                continue
            found = waiting.get(step.row_key(row)) if step.length else {(): ()}
            if not found:
                continue
            if step.is_absent:
                cancelled += found
            elif step.length + 1 == self._full_length and not self._ends_absent:
                matches = self._completed(found.items(), row)
            else:
                extended.append(found.items())
        is_used_up = self._plan.is_once and bool(matches)
        if not is_used_up:
            self._extend(extended, time, row)
        for numbers in cancelled:
            self._forget(numbers)
        for match in matches:
            self._report(*match)
        self._find_due()
        return 1 + self._steps - before

    def _completed(self, partials: Collection[_Partial], row: Row) -> list[_Partial]:
        matches = []
        for numbers, values in partials:
            self._steps += 1
            if self._passes(joined := values + row):
                matches.append(((*numbers, self._number), joined))
                if self._plan.is_once:
                    break
        return matches

    def _passes(self, values: Row) -> bool:
        return self._plan.where is None or bool(self._plan.where(values))

    def _extend(self, extended: list[Collection[_Partial]], time: int, row: Row) -> None:
        if self._held + sum(map(len, extended)) > self._limit:
            raise past_limit(
                self._limit, "partial matches", "split the search with ON, or shorten its interval"
            )
        for numbers, values in [partial for partials in extended for partial in partials]:
            numbers, values = (*numbers, self._number), values + row
            self._steps += 1
            if len(numbers) < self._full_length or self._passes(values):
                self._add_to_family(time + self._plan.interval_us, numbers, values)
                self._watch(numbers, values)

    def _add_to_family(self, deadline: int, numbers: _Numbers, values: Row) -> None:
        self._families.setdefault(numbers[0], (deadline, {}))[1][numbers] = values
        self._held += 1

    def _watch(self, numbers: _Numbers, values: Row) -> None:
        for key_of, waiting in self._watchers[len(numbers)]:
            if can_match(key := key_of(values)):
                waiting.setdefault(key, OrderedDict())[numbers] = values
        if self._plan.is_once:
            for number in numbers:
                self._users.setdefault(number, set()).add(numbers)

    def _forget(self, numbers: _Numbers) -> None:
        _, family = self._families.get(numbers[0]) or (0, {})
        if numbers not in family:
            return
        values = family.pop(numbers)
        if not family:
            del self._families[numbers[0]]
        self._held -= 1
        self._steps += 1
        for key_of, waiting in self._watchers[len(numbers)]:
            if can_match(key := key_of(values)):
                del waiting[key][numbers]
                if not waiting[key]:
                    del waiting[key]
        if self._plan.is_once:
            for number in numbers:
                self._users[number].remove(numbers)
                if not self._users[number]:
                    del self._users[number]

    def _report(self, numbers: _Numbers, values: Row) -> None:
        self._results.add(None, values)
        if self._plan.is_once:
            for number in numbers:
                for user in list(self._users.get(number, ())):
                    self._forget(user)

    def _find_due(self) -> None:
        self.due = next(iter(self._families.values()))[0] if self._families else NEVER

    def fire(self, time: int, steps: int) -> int:
        before = self._steps
        _, family = next(iter(self._families.values()))
        for numbers, values in list(family.items()):
            if len(numbers) == self._full_length and numbers in family:
                self._report(numbers, values)
            self._forget(numbers)
        self._results.settle(time)
        self._find_due()
        return self._steps - before

    @property
    def held(self) -> int:
        return self._held

    def dump(self) -> Records:
        yield self._number
        yield from dump_all(self._partials())

    def _partials(self) -> Iterator[tuple[int, _Numbers, Row]]:
        return ((deadline, *each) for deadline, family in self._families.values() for each in family.items())

    def load(self, records: Records) -> None:
        self._number = next(records)
        self._restore(list(load_all(records)))

    def _restore(self, partials: Sequence[tuple[int, _Numbers, Row]]) -> None:
        for partial in partials:
            self._add_to_family(*partial)
        # The order in which they were made: by their last row, then by the one before.
        for _, numbers, values in sorted(partials, key=lambda partial: partial[1][::-1]):
            self._watch(numbers, values)

    def unload(self, contents: Contents) -> None:
        contents.number, contents.matches = self._number, list(map(PartialMatch._make, self._partials()))

    def adopt(self, contents: Contents) -> None:
        """Where the interval has become shorter, a match that only waited for its end is reported now."""
        kept = []
        for deadline, numbers, values in contents.matches:
            is_full = len(numbers) == self._full_length
            if self._plan.accepts(values) and (
                self._passes(values) if is_full else deadline >= contents.time
            ):
                kept.append((max(deadline, contents.time), numbers, values))
        self._number = contents.number
        self._restore(kept)
        self._find_due()
