"""Messages as XML that people read and edit. See docs/files.md."""

from bus.files.xml.document import read_document, write_document
from bus.files.xml.elements import from_element, to_element
from bus.files.xml.markup import ElementError

__all__ = ["ElementError", "from_element", "read_document", "to_element", "write_document"]
