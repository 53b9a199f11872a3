"""The only way out of a closed episode: an HTTPS proxy, as hosted has, that lets declared hosts through."""

import asyncio
import contextlib
import re
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from coworld_author.evidence.episode_record import OutsideCall
from coworld_author.harness.rejoining import STREAM_ERRORS
from coworld_author.runtimes.forwarding import Stream, join
from coworld_author.runtimes.interface import LOOPBACK

if TYPE_CHECKING:
    from coworld_author.harness.live import LiveEpisode

HTTPS_PORT = 443

_CONNECT = re.compile(rb"CONNECT ([!-~]{1,255}):(\d{1,5}) ")
_MOST_HOSTS = 64
_CONNECT_SECONDS = 10


class Egress:
    def __init__(self, live: "LiveEpisode") -> None:
        self._live = live
        self._servers: list[asyncio.Server] = []

    async def env_for(self, slot: int | None, game_host: str) -> dict[str, str]:
        """Each program has a port of its own, which tells us who calls. `slot` is None for the game."""
        runtime = self._live.runtime
        server = await asyncio.start_server(partial(self._accept, slot), runtime.harness_bind, 0)
        self._servers.append(server)
        return {
            "HTTPS_PROXY": f"http://{runtime.harness_host}:{server.sockets[0].getsockname()[1]}",
            "NO_PROXY": ",".join(dict.fromkeys((LOOPBACK, "localhost", runtime.harness_host, game_host))),
        }

    def _accept(self, slot: int | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._live.spawn(self._serve(slot, (reader, writer)))

    async def _serve(self, slot: int | None, caller: Stream) -> None:
        reader, writer = caller
        with contextlib.closing(writer), contextlib.suppress(*STREAM_ERRORS, ValueError):
            asked = _CONNECT.match(await reader.readuntil(b"\r\n\r\n"))
            target = self._target(slot, asked[1].decode(), int(asked[2])) if asked else None
            if target is None:
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            far_end = await asyncio.wait_for(asyncio.open_connection(*target), _CONNECT_SECONDS)
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            await join(caller, far_end)

    def _target(self, slot: int | None, host: str, port: int) -> tuple[str, int] | None:
        live = self._live
        relays = {seat.relay.port for seat in live.seats if seat.relay and seat.record.slot == slot}
        if host == live.runtime.harness_host and port in relays:
            return live.runtime.harness_bind, port  # Its client ignores NO_PROXY.
        name = host.lower().removesuffix(".")
        allowed = port == HTTPS_PORT and name in live.context.network.hosts
        self.note(slot, [host if port == HTTPS_PORT else f"{host}:{port}"], allowed=allowed)
        return (name, port) if allowed else None

    def note(self, slot: int | None, hosts: Iterable[str], *, allowed: bool = False) -> None:
        calls = self._live.record.outside_calls
        for host in hosts:
            shown = self._live.watchlist.redact(host.encode()).decode(errors="replace")
            call = OutsideCall(slot=slot, host=shown, allowed=allowed)
            if call not in calls and len(calls) < _MOST_HOSTS:
                calls.append(call)

    def close(self) -> None:
        for server in self._servers:
            server.close()
