import socket

import httpx
import pytest

from bus.limits import MIB


@pytest.mark.parametrize(("path", "limit"), [("/api/v1/buses/local/messages", 128), ("/login", 8)])
def test_oversized_body_is_refused_before_it_is_sent(installation, path, limit):
    head = f"POST {path} HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: {limit * MIB + 1}"
    with socket.create_connection(("127.0.0.1", installation.port), timeout=30) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        answer = connection.recv(4096).decode()
    assert answer.startswith("HTTP/1.1 413")
    assert f"larger than {limit} MiB" in answer
    assert ("BUSBOARD_MAX_MESSAGE_BYTES" in answer) == (limit == 128)


@pytest.mark.parametrize("chunked", [False, True])
def test_client_that_sends_an_oversized_body_anyway_gets_the_answer(installation, chunked):
    parts = [b"x" * MIB] * 9
    content = iter(parts) if chunked else b"".join(parts)
    response = httpx.post(f"{installation.url}/login", content=content, trust_env=False, timeout=30)
    assert (response.status_code, "8 MiB" in response.json()["detail"]) == (413, True)
