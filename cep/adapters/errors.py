from bus.errors import BusboardError


class MappingError(BusboardError):
    """A mistake about `column`, if any. In that column's source it runs from `start` up to `end`."""

    def __init__(self, message: str, column: str = "", start: int = 0, end: int = 0) -> None:
        super().__init__(message)
        self.column = column
        self.start = start
        self.end = end


class SettingError(MappingError):
    """A mistake in `each` or `time_zone`."""

    def __init__(self, message: str, setting: str) -> None:
        super().__init__(message)
        self.setting = setting
