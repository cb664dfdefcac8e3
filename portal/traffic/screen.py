"""What one role sees of one bus."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from bus.certified.frames import Labels
from bus.codecs import Decoder
from bus.log.messages import Mark
from bus.masking import Mask
from bus.message import MaskedMessage, Message
from bus.subjects import Matcher, Syntax
from cep.filters import FilterSpec, MessageFilter
from portal.accounts.restrictions import EVERY_BUS, BusRule, MaskRule


class Screen:
    """Hides subjects, and masks fields. Without a rule and masks it lets everything through."""

    def __init__(
        self, syntax: Syntax, decoder: Decoder, rule: BusRule | None = None, masks: Iterable[MaskRule] = ()
    ) -> None:
        self.syntax, self.decoder = syntax, decoder
        subjects, exclude, masks = rule.subjects if rule else None, rule.exclude if rule else (), tuple(masks)
        # Equal for roles that see the same, so that they share feeds and subject trees.
        self.subjects_key = (subjects, exclude)
        self.key = (self.subjects_key, masks)
        # Certified delivery sends messages of any subject again below this one, and names their patterns.
        self._resent_below = Labels(syntax).everyone
        self.admits = self._admitting(subjects, exclude)
        self._masks = [(syntax.matcher([each.subject]) if each.subject else None, each) for each in masks]
        self._mask_of: Callable[[tuple[str, ...]], Mask] = cache(lambda names: Mask(names, decoder))

    def _admitting(self, subjects: Sequence[str] | None, exclude: Sequence[str]) -> Matcher | None:
        """None where it hides no subject."""
        if subjects is None and not exclude:
            return None
        allowed = None if subjects is None else self.syntax.matcher(subjects)
        excluded, resent_below = self.syntax.matcher(exclude), self._resent_below
        return lambda subject: (
            (allowed is None or allowed(subject))
            and not (excluded(subject) or subject.startswith(resent_below))
        )

    @property
    def is_clear(self) -> bool:
        return not (self.admits or self._masks)

    def shows(self, subject: str) -> bool:
        return self.admits is None or self.admits(subject)

    def may_show(self, pattern: str) -> bool:
        subjects, exclude = self.subjects_key
        if self.syntax.matcher(exclude)(pattern):
            return False
        return subjects is None or any(self.syntax.overlap(pattern, each) for each in subjects)

    def masked(self, message: Message) -> Message:
        if not self._masks or isinstance(message, MaskedMessage):
            return message
        is_resent = message.subject.startswith(self._resent_below)
        names = tuple(
            name
            for applies, mask in self._masks
            if applies is None or is_resent or applies(message.subject)
            for name in mask.fields
        )
        return self._mask_of(names)(message) if names else message

    def sift(self, messages: Iterable[Message]) -> Iterator[Message]:
        return (self.masked(message) for message in messages if self.shows(message.subject))

    def mark(self, mark: Mark) -> Mark:
        """The bridge's own words may name a hidden subject."""
        if self.admits is None or mark.kind == "outage":
            return mark
        text = f"The bus dropped {mark.count:,}." if mark.count else "The bus has a notice for the admins."
        return Mark(mark.kind, text, mark.time_us, mark.count)


def masks_on(bus_name: str, masks: Iterable[MaskRule]) -> list[MaskRule]:
    return [mask for mask in masks if mask.bus in (bus_name, EVERY_BUS)]


class ScreenedFilter(MessageFilter):
    """Sees only what the screen shows, so that its matches tell nothing of the rest."""

    def __init__(self, spec: FilterSpec, screen: Screen) -> None:
        super().__init__(spec, screen.syntax, screen.decoder)
        self._screen = screen

    def select(self, messages: Sequence[Message]) -> Sequence[int]:
        screen = self._screen
        shown = [index for index, message in enumerate(messages) if screen.shows(message.subject)]
        if self.reads_content and (subject_matches := self._subject):
            shown = [index for index in shown if subject_matches(messages[index].subject)]
        seen = [screen.masked(messages[index]) if self.reads_content else messages[index] for index in shown]
        return [shown[index] for index in super().select(seen)]
