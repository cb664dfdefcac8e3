"""Rendezvous's rules for subjects."""

from bus.subjects import SubjectError, Syntax

ADVISORY_PREFIX = "_RV."

_MAX_BYTES, _MAX_ELEMENT_BYTES, _MAX_ELEMENTS = 255, 127, 100
# What a program may send; each element takes one from it.
_MAX_SENT_CHARACTERS = 196
_OPEN_RESERVED = ("_INBOX.", "_LOCAL.")


class RendezvousSyntax(Syntax):
    def check_subject(self, subject: str) -> None:
        super().check_subject(subject)
        if subject.startswith("_") and not subject.startswith(_OPEN_RESERVED):
            raise SubjectError(
                f"subject {subject!r} begins with an underscore, which Rendezvous reserves; "
                "only _INBOX. and _LOCAL. subjects may be sent to"
            )
        room = _MAX_SENT_CHARACTERS - len(self.split(subject))
        if len(subject.encode()) > room:
            raise SubjectError(
                f"subject {subject!r} has {len(subject.encode())} bytes; Rendezvous sends at most "
                f"{_MAX_SENT_CHARACTERS} less one for each element, so shorten it to {room}"
            )

    def _check_elements(self, subject: str) -> None:
        super()._check_elements(subject.replace(" ", "_") if subject.strip(" .") else subject)
        elements = self.split(subject)
        if len(subject.encode()) > _MAX_BYTES or len(elements) > _MAX_ELEMENTS:
            raise SubjectError(
                f"subject {subject[:40]!r}… is too long; Rendezvous takes "
                f"{_MAX_BYTES} bytes and {_MAX_ELEMENTS} elements"
            )
        for element in elements:
            if len(element.encode()) > _MAX_ELEMENT_BYTES:
                raise SubjectError(
                    f"element {element[:40]!r}… is too long; Rendezvous takes {_MAX_ELEMENT_BYTES} bytes"
                )
            if len(element) > 1 and (self.one in element or self.rest in element):
                raise SubjectError(
                    f"subject {subject!r} has a wildcard inside {element!r}; it must be a whole element"
                )

    def why_unseen(self, subject: str) -> str | None:
        if self.fold(subject) == subject:
            return None
        return "Rendezvous delivers to an inbox point to point, so a monitor does not see the reply."


# Rendezvous reserves the underscore, as in _RV., _RVCM., _RVFT. and _INBOX.; only _LOCAL. is for applications.
RENDEZVOUS_SYNTAX = RendezvousSyntax(control=r"_(?!LOCAL\.)", named_only_prefixes=(ADVISORY_PREFIX,))
