"""Serves a game under a path prefix, as the platform's proxy does. It forwards bytes, so sockets pass too."""

import asyncio
import contextlib
import re
import secrets
from typing import Self

from coworld_author.runtimes.interface import LOOPBACK

_HOP_HEADER = re.compile(rb"(?im)^(connection|keep-alive):.*\r\n")
_UPGRADE = re.compile(rb"(?im)^upgrade:")


class PrefixProxy:
    """`prefix` is the URL that stands for the game's root. Any path outside it is answered with 404."""

    def __init__(self, game_port: int, *, at_root: bool = False, game_host: str = LOOPBACK) -> None:
        self._game = game_host, game_port
        self._path = "/" if at_root else f"/v2/coworlds/sessions/{secrets.token_hex(6)}/proxy/"
        self._connections: set[asyncio.Task[None]] = set()
        self.game_was_gone = False

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, LOOPBACK, 0)
        self.origin = f"http://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"
        self.prefix = self.origin + self._path
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, page: asyncio.StreamReader, to_page: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_page), contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            method, path, rest = (await page.readuntil(b"\r\n\r\n")).split(b" ", 2)
            if not path.startswith(self._path.encode()):
                return _refuse(to_page, "404 Not Found")
            try:
                game, to_game = await asyncio.open_connection(*self._game)
            except OSError:
                return self._game_is_gone(to_page)
            with contextlib.closing(to_game):
                to_game.write(b" ".join((method, path[len(self._path) - 1 :], _for_one_use(rest))))
                asking = asyncio.create_task(_pipe(page, to_game))
                try:
                    await self._answer(game, to_page)
                finally:
                    asking.cancel()

    async def _answer(self, game: asyncio.StreamReader, to_page: asyncio.StreamWriter) -> None:
        try:
            head = await game.readuntil(b"\r\n\r\n")
        except (OSError, EOFError):  # An engine's port forwarder accepts for a container that has gone.
            return self._game_is_gone(to_page)
        to_page.write(_for_one_use(head))
        return await _pipe(game, to_page)

    def _game_is_gone(self, to_page: asyncio.StreamWriter) -> None:
        self.game_was_gone = True
        _refuse(to_page, "502 Bad Gateway")


def _for_one_use(head: bytes) -> bytes:
    """Only the first request on a connection has its path rewritten, so there must be no second."""
    if _UPGRADE.search(head):
        return head
    return _HOP_HEADER.sub(b"", head).removesuffix(b"\r\n") + b"Connection: close\r\n\r\n"


def _refuse(writer: asyncio.StreamWriter, status: str) -> None:
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(status)}\r\nConnection: close"
    writer.write(f"{head}\r\n\r\n{status}".encode())


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
