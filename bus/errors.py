class BusboardError(Exception):
    """A mistake or failure that is shown to the user as it stands, with no traceback."""
