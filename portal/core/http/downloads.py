"""Downloads. A large one is written while it is sent, so that its size takes no memory."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from typing import Any, BinaryIO

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from bus.limits import KIB
from portal.core.db.connections import in_thread

_CHUNK_BYTES = 256 * KIB


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, name) or ""}


def download(name: str, content_type: str, content: bytes | str) -> HttpResponse:
    return HttpResponse(content, content_type, headers=_attachment(name))


def streamed_download(name: str, content_type: str, chunks: AsyncIterator[Any]) -> StreamingHttpResponse:
    return StreamingHttpResponse(chunks, content_type=content_type, headers=_attachment(name))


class _Pipe(io.RawIOBase):
    """A thread writes, and waits for the event loop to take each chunk."""

    def __init__(self) -> None:
        self.chunks: asyncio.Queue[bytes] = asyncio.Queue(2)
        self.is_abandoned = False
        self._loop = asyncio.get_running_loop()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.is_abandoned:
            raise BrokenPipeError
        asyncio.run_coroutine_threadsafe(self.chunks.put(bytes(data)), self._loop).result()
        return len(data)


async def written_download(
    name: str, content_type: str, write: Callable[[BinaryIO], object]
) -> StreamingHttpResponse:
    """A mistake before the first chunk is answered as one. A later one breaks the download off."""
    pipe = _Pipe()

    def write_all() -> None:
        with io.BufferedWriter(pipe, _CHUNK_BYTES) as file:
            write(file)

    writing = asyncio.ensure_future(in_thread(write_all))

    async def next_chunk() -> bytes:
        taking = asyncio.ensure_future(pipe.chunks.get())
        try:
            either: list[asyncio.Future[Any]] = [taking, writing]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return await taking if taking.done() or not pipe.chunks.empty() else writing.result() or b""
        except BaseException:
            abandon()
            raise
        finally:
            taking.cancel()

    def abandon() -> None:
        pipe.is_abandoned = True
        writing.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        while not pipe.chunks.empty():
            pipe.chunks.get_nowait()

    async def chunks(chunk: bytes) -> AsyncIterator[bytes]:
        try:
            while chunk:
                yield chunk
                chunk = await next_chunk()
        finally:
            abandon()

    return streamed_download(name, content_type, chunks(await next_chunk()))
