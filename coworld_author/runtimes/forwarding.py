"""Carries TCP bytes from one socket to another, unread."""

import asyncio
import contextlib

_CHUNK = 1 << 18

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def join(one: Stream, other: Stream) -> None:
    """Return when both ends have hung up, or either has broken."""
    try:
        async with asyncio.TaskGroup() as directions:
            directions.create_task(_copy(one[0], other[1]))
            directions.create_task(_copy(other[0], one[1]))
    except* OSError:
        pass
    finally:
        one[1].close()
        other[1].close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(_CHUNK):
        writer.write(chunk)
        await writer.drain()
    with contextlib.suppress(RuntimeError):  # It is already closed.
        writer.write_eof()


class Forwarder:
    """Makes a port at another address answer at one of ours."""

    def __init__(self, host: str, port: int) -> None:
        self._target = host, port
        self._calls: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None

    async def open(self, host: str, port: int = 0) -> int:
        self._server = await asyncio.start_server(self._accept, host, port)
        return int(self._server.sockets[0].getsockname()[1])

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        call = asyncio.create_task(self._forward((reader, writer)))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)

    async def _forward(self, caller: Stream) -> None:
        with contextlib.closing(caller[1]), contextlib.suppress(OSError):
            await join(caller, await asyncio.open_connection(*self._target))

    def stop_listening(self) -> None:
        if self._server:
            self._server.close()

    async def close(self) -> None:
        self.stop_listening()
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
