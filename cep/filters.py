"""Chooses messages by subject pattern, plain text, regular expression and expression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bus import codecs
from bus.errors import BusboardError
from bus.limits import MAX_DECODED_BYTES
from bus.message import Message
from bus.subjects import Matcher, SubjectError, Syntax
from cep.expressions import ExpressionError, MessageExpression
from cep.expressions.patterns import PatternError, compile_regex, utf8

# Takes a batch and the indexes still in question, and gives those that pass. A whole batch at a time
# saves a call for each message.
_Stage = Callable[[Sequence[Message], Sequence[int]], list[int]]


@dataclass(frozen=True)
class FilterSpec:
    """An empty part lets everything pass."""

    subject: str = ""
    text: str = ""
    regex: str = ""
    where: str = ""
    invert: bool = False


class FilterError(BusboardError):
    """A mistake in the attribute `part` of a FilterSpec, from character `start` up to `end`."""

    def __init__(self, message: str, part: str = "", start: int = 0, end: int = 0) -> None:
        super().__init__(message)
        self.part = part
        self.start = start
        self.end = end


class MessageFilter:
    """All parts must match. `invert` negates the content parts together, or else the subject pattern.

    `not_decoded` counts payloads too large to look into. They match neither a filter nor its inverse.
    """

    def __init__(self, spec: FilterSpec, syntax: Syntax) -> None:
        self.not_decoded = 0
        self._invert = spec.invert
        self._subject = _subject_matcher(spec.subject, syntax) if spec.subject.strip() else None
        if spec.subject.strip() == syntax.everything and not spec.invert:
            self._subject = None
        self._reads_payload = bool(spec.text or spec.regex)
        self._stages: list[_Stage] = []
        if spec.text:
            self._stages.append(_text_stage(spec.text))
        if spec.regex:
            self._stages.append(_regex_stage(spec.regex))
        if spec.where.strip():
            expression = _expression(spec.where)
            self._reads_payload |= expression.reads_payload
            self._stages.append(_where_stage(expression))

    def select(self, messages: Sequence[Message]) -> Sequence[int]:
        """The indexes of the messages that match, in order."""
        candidates: Sequence[int] = range(len(messages))
        if subject_matches := self._subject:
            if self._invert and not self._stages:
                return [
                    index for index, message in enumerate(messages) if not subject_matches(message.subject)
                ]
            candidates = [index for index, message in enumerate(messages) if subject_matches(message.subject)]
        if self._reads_payload:
            readable = [index for index in candidates if len(messages[index].payload) <= MAX_DECODED_BYTES]
            self.not_decoded += len(candidates) - len(readable)
            candidates = readable
        passed = candidates
        for stage in self._stages:
            passed = stage(messages, passed)
        if self._invert and self._stages:
            hidden = set(passed)
            return [index for index in candidates if index not in hidden]
        return passed

    def matches(self, message: Message) -> bool:
        return bool(self.select((message,)))


def _subject_matcher(text: str, syntax: Syntax) -> Matcher:
    pattern = text.strip()
    try:
        syntax.check_pattern(pattern)
    except SubjectError as error:
        raise FilterError(str(error), "subject", 0, len(text)) from None
    return syntax.matcher([pattern])


def _expression(text: str) -> MessageExpression:
    try:
        return MessageExpression(text)
    except ExpressionError as error:
        raise FilterError(str(error), "where", error.start, error.end) from None


def _text_stage(text: str) -> _Stage:
    wanted = text.casefold()
    wanted_bytes = wanted.encode(errors="surrogatepass")
    search_text = codecs.search_text

    def in_payload(payload: bytes) -> bool:
        content = search_text(payload)
        if content.isascii():
            return wanted_bytes in content.lower()
        return wanted in content.decode(errors="replace").casefold()

    return lambda messages, indexes: [
        index
        for index in indexes
        if wanted in (message := messages[index]).subject.casefold() or in_payload(message.payload)
    ]


def _regex_stage(pattern: str) -> _Stage:
    try:
        search = compile_regex(pattern).search
    except PatternError as error:
        raise FilterError(str(error), "regex", error.start, error.end) from None
    search_text = codecs.search_text

    def stage(messages: Sequence[Message], indexes: Sequence[int]) -> list[int]:
        subjects = {messages[index].subject for index in indexes}
        found = {subject for subject in subjects if search(utf8(subject))}
        return [
            index
            for index in indexes
            if (message := messages[index]).subject in found or search(search_text(message.payload))
        ]

    return stage


def _where_stage(expression: MessageExpression) -> _Stage:
    evaluate = expression.evaluate
    return lambda messages, indexes: [index for index in indexes if evaluate(messages[index]) is True]
