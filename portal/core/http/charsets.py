"""The `encoding` parameter of a route that takes a file, and the header that says which one was used."""

from typing import Annotated, BinaryIO

from django.http import HttpResponse
from pydantic import Field

from bus.text.encodings import CODE_PAGES, Candidates, Charset

HEADER = "Busboard-Encoding"

Encoding = Annotated[
    str, Field(description=f"Such as windows-1251; by default it is detected. The header {HEADER} names it.")
]


class ResponseCharset(Charset):
    def __init__(self, given: str, response: HttpResponse) -> None:
        super().__init__(given)
        self._response = response

    def of(self, file: BinaryIO, name: str, candidates: Candidates = CODE_PAGES) -> str:
        self._response[HEADER] = super().of(file, name, candidates)
        return self.used
