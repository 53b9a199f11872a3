"""Writing to a socket or a pipe without waiting, and without keeping much for a peer that does not read."""

import asyncio
from collections import deque

from plumbing.wire import Send

MAX_UNREAD_BYTES = 1024 * 1024
CATCH_UP_SECONDS = 0.05
# Each view is whole, so a peer that is far behind needs only the newest, and the error that may follow it.
FRAMES_HELD_BACK = 2


class Outbox:
    def __init__(self, transport: asyncio.WriteTransport, write: Send) -> None:
        self._transport = transport
        self._write = write
        self._held_back: deque[str] = deque(maxlen=FRAMES_HELD_BACK)
        self._catching_up: asyncio.Task[None] | None = None

    def send(self, frame: str) -> None:
        self._held_back.append(frame)
        if not self._is_behind():
            self.flush()
        elif not self._catching_up or self._catching_up.done():
            self._catching_up = asyncio.create_task(self._catch_up())

    def flush(self) -> None:
        while self._held_back and not self._transport.is_closing():
            self._write(self._held_back.popleft())

    def _is_behind(self) -> bool:
        return not self._transport.is_closing() and self._transport.get_write_buffer_size() >= MAX_UNREAD_BYTES

    async def _catch_up(self) -> None:
        while self._is_behind():
            await asyncio.sleep(CATCH_UP_SECONDS)
        self.flush()
