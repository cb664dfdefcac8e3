"""Loopback servers that misbehave in ways a real broker cannot be made to."""

import asyncio
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def impostor(converse):
    """Runs `converse(reader, writer)` for each client, and gives its address."""

    async def serve(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await converse(reader, writer)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


def answering(data):
    """Answers the client's first bytes with these, and then says nothing more."""

    async def converse(reader, writer):
        await reader.read(1)
        writer.write(data)
        await reader.read()

    return converse
