"""The two WebSocket routes: `/player`, which is a seat backend, and `/global`."""

import asyncio
import contextlib
from collections.abc import Iterable

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from plumbing.seats import Seats
from plumbing.wire import REPLACED

CLOSE_SECONDS = 1.0


class PlayerSockets:
    def __init__(self, seats: Seats) -> None:
        self._seats = seats
        self._connections: dict[int, ServerConnection] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def serve(self, connection: ServerConnection, slot: int) -> None:
        # The newest connection wins: the older one may be dead without our knowing.
        if older := self._connections.get(slot):
            task = asyncio.create_task(_close(older, REPLACED))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
        self._connections[slot] = connection
        # Unlike `send`, `broadcast` does not wait for a peer that has stopped reading.
        self._seats.attach(slot, lambda frame: broadcast([connection], frame))
        with contextlib.suppress(ConnectionClosed):
            async for message in connection:
                if self._connections.get(slot) is connection:
                    self._seats.receive(slot, message)
        if self._connections.get(slot) is connection:
            del self._connections[slot]
            self._seats.detach(slot)

    async def close(self, *, finished: bool) -> None:
        await _close_all(self._connections.values(), finished)


class Viewers:
    def __init__(self) -> None:
        self._connections: set[ServerConnection] = set()
        self._latest_frame = ""

    def publish(self, frame: str) -> None:
        self._latest_frame = frame
        broadcast(self._connections, frame)

    async def serve(self, connection: ServerConnection) -> None:
        self._connections.add(connection)
        broadcast([connection], self._latest_frame)
        # Unread messages would fill the queue and stop pings from being answered.
        with contextlib.suppress(ConnectionClosed):
            async for _ in connection:
                pass
        self._connections.remove(connection)

    async def close(self, *, finished: bool) -> None:
        await _close_all(self._connections, finished)


async def _close_all(connections: Iterable[ServerConnection], finished: bool) -> None:
    code = CloseCode.NORMAL_CLOSURE if finished else CloseCode.GOING_AWAY
    await asyncio.gather(*(_close(connection, code) for connection in connections))


async def _close(connection: ServerConnection, code: int) -> None:
    """The closing handshake proves that the last frame arrived. A peer that ignores it is cut off."""
    try:
        async with asyncio.timeout(CLOSE_SECONDS):
            await connection.close(code)
    except TimeoutError:
        connection.transport.abort()
