"""Which request goes where, and who may take a seat."""

import hmac
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import parse_qs

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from plumbing.pages import live_page
from plumbing.sockets import PlayerSockets, Viewers


class Routes:
    def __init__(self, tokens: Sequence[str], players: PlayerSockets, viewers: Viewers) -> None:
        self._tokens = {str(slot): token.encode() for slot, token in enumerate(tokens)}
        self._players = players
        self._viewers = viewers

    def answer_http(self, connection: ServerConnection, request: Request) -> Response | None:
        """Answer a plain request, or return None to let the WebSocket handshake go on."""
        path, _, query = request.path.partition("?")
        if path == "/healthz":
            return connection.respond(HTTPStatus.OK, "ok\n")
        if path in ("/client/player", "/client/global"):
            response = connection.respond(HTTPStatus.OK, live_page(path.removeprefix("/client/")))
            del response.headers["Content-Type"]
            response.headers["Content-Type"] = "text/html; charset=utf-8"
            # The player page's own URL holds a token.
            response.headers["Referrer-Policy"] = "no-referrer"
            return response
        if path == "/player" and self._slot(query) is None:
            return connection.respond(HTTPStatus.FORBIDDEN, "That slot and token do not open a seat.\n")
        if path in ("/player", "/global"):
            return None
        return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")

    async def serve_socket(self, connection: ServerConnection) -> None:
        assert connection.request is not None
        path, _, query = connection.request.path.partition("?")
        if path == "/global":
            await self._viewers.serve(connection)
        elif (slot := self._slot(query)) is not None:
            await self._players.serve(connection, slot)

    def _slot(self, query: str) -> int | None:
        fields = parse_qs(query)
        slot, token = fields.get("slot", [""])[0], fields.get("token", [""])[0]
        if slot in self._tokens and hmac.compare_digest(token.encode(errors="replace"), self._tokens[slot]):
            return int(slot)
        return None
