import http.client
from urllib.parse import SplitResult

from bus.tls import client_context


def http_connection(address: SplitResult, timeout_seconds: float) -> http.client.HTTPConnection:
    """It follows no redirect, so what it is given goes only to this address."""
    if address.scheme == "https":
        return http.client.HTTPSConnection(address.netloc, timeout=timeout_seconds, context=client_context())
    return http.client.HTTPConnection(address.netloc, timeout=timeout_seconds)
