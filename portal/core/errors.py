"""Errors that the API and the socket answer with. Importing this loads no Django."""

from collections.abc import Mapping

from bus.errors import BusboardError


class NotFoundError(BusboardError):
    pass


class ForbiddenError(BusboardError):
    pass


class UnavailableError(BusboardError):
    """The same request may work a moment later."""


class ConflictError(BusboardError):
    """Somebody else has changed it since it was read, or it would harm something else."""

    # What its body holds beside the words.
    fields: Mapping[str, object] = {}


class ParameterError(BusboardError):
    def __init__(self, part: str, detail: str, start: int | None = None, end: int | None = None) -> None:
        super().__init__(detail)
        self.part = part
        self.start = start
        self.end = end
