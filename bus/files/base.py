from bus.errors import BusboardError


class MessageFileError(BusboardError):
    """A message file cannot be read. The text names the file, the place and the fix."""
