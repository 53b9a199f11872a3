"""A seat's line to the game that can be dialled again, while the seat's own connection stays as it is."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from coworld_author.harness.wire import CLOSE, WireParser
from coworld_author.runtimes.interface import LOOPBACK

STREAM_ERRORS = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)

_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")
_LARGEST_KEPT = 32 * 2**20
# A game may need a moment to notice that the old connection has gone.
_PAUSES = (0.0, 0.02, 0.05, 0.1, 0.3, 1.0, 2.0)
_HANDSHAKE_SECONDS = 10.0


def status_of(response: bytes) -> int:
    """0 if it is no HTTP response."""
    return int(status[1]) if (status := _STATUS_LINE.match(response)) else 0


@dataclass
class Rejoining:
    """What a behaviour tells the line, and learns from it."""

    after_close: Callable[[], bool] = lambda: False
    """Asked when the game hangs up: whether to come back."""
    greetings: list[bytes] = field(default_factory=list)
    """Frames that are sent again on each new connection."""
    pause: float = 0.0
    """The seconds between a hang-up and coming back."""
    refusal: str | None = None
    """Why the last attempt failed."""


class GameLine:
    """Hands on whole messages only, so that two connections make one valid stream."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: bytes, port: int, rules: Rejoining
    ) -> None:
        self._request, self._port, self._rules = request, port, rules
        self._is_up = asyncio.Event()
        self._adopt(reader, writer)

    def _adopt(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._parser = reader, writer, WireParser()
        self._kept, self._passed, self._is_closing = bytearray(), 0, False
        self._is_up.set()

    async def read(self, size: int) -> bytes:
        while True:
            chunk, whole = b"", 0
            with contextlib.suppress(*STREAM_ERRORS):
                chunk = b"" if self._is_closing else await self._reader.read(size)
            self._kept += chunk
            for message in self._parser.feed(chunk):
                self._is_closing |= message.opcode == CLOSE
                whole = whole if self._is_closing else message.span[1] - self._passed
            if not chunk and self._rules.after_close() and await self._come_back():
                continue
            if not chunk or self._parser.lost or len(self._kept) > _LARGEST_KEPT:
                whole, self._is_closing = len(self._kept), False
            if whole > 0 or not chunk:
                data, self._passed = bytes(self._kept[:whole]), self._passed + whole
                del self._kept[:whole]
                return data

    async def _come_back(self) -> bool:
        self._is_up.clear()
        await asyncio.sleep(self._rules.pause)
        return await self.rejoin()

    async def rejoin(self, *, overlapping: bool = False) -> bool:
        """Connect again; `overlapping`, before the game has seen the old connection end. Not during a `read`."""
        old = self._writer
        self._is_up.clear()
        try:
            for pause in _PAUSES:
                if pause or not overlapping:
                    old.transport.abort()
                await asyncio.sleep(pause)
                if await self._dial():
                    self._rules.refusal = None
                    self._writer.writelines(self._rules.greetings)
                    return True
            return False
        finally:
            old.transport.abort()
            self._is_up.set()

    async def _dial(self) -> bool:
        with contextlib.ExitStack() as unless_adopted:
            try:
                async with asyncio.timeout(_HANDSHAKE_SECONDS):
                    reader, writer = await asyncio.open_connection(LOOPBACK, self._port)
                    unless_adopted.callback(writer.close)
                    writer.write(self._request)
                    status = status_of(await reader.readuntil(b"\r\n\r\n"))
            except STREAM_ERRORS:
                self._rules.refusal = self._rules.refusal or "got no answer"
                return False
            if status != 101:
                self._rules.refusal = f"got HTTP {status}"
                return False
            unless_adopted.pop_all()
        self._adopt(reader, writer)
        return True

    async def wait_until_up(self) -> bool:
        """Return whether there is a connection to write to."""
        await self._is_up.wait()
        return not self._writer.is_closing()

    def write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    async def drain(self) -> None:
        # The reading side decides whether a broken connection is the end.
        with contextlib.suppress(*STREAM_ERRORS):
            await self._writer.drain()

    def write_eof(self) -> None:
        self._rules.after_close = lambda: False
        self._writer.write_eof()

    def close(self) -> None:
        self._writer.close()
