"""On PYTHONPATH, it keeps a process and its children to the loopback ports in FENCE_PORTS."""

import os
import sys

_ALLOWED = {("127.0.0.1", port) for port in os.environ["FENCE_PORTS"].split()}


def _check(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
    elif event == "socket.getaddrinfo":
        address = arguments[:2]
    elif event in ("socket.gethostbyname", "socket.gethostbyaddr"):
        address = (arguments[0], 0)
    else:
        return
    # sendmsg names no address on a socket that is connected already.
    if address is not None and tuple(map(str, address[:2])) not in _ALLOWED:
        print(f"Fenced off: {event} {address!r}", file=sys.stderr, flush=True)
        raise PermissionError(f"{address!r} is not one of the test's servers")


sys.addaudithook(_check)
