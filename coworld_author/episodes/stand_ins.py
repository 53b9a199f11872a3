"""The broken seats that the harness plays itself. They know nothing of the game's protocol."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from websockets.asyncio.client import ClientConnection, connect

from coworld_author.episodes.probes import SOCKET_ERRORS, ping
from coworld_author.episodes.stage import Stage
from coworld_author.evidence.episode_record import Probe

_MALFORMED: tuple[str | bytes, ...] = (
    "{}",
    "[]",
    "null",
    '{"type": 7, "action": {"x": [null]}, "move": [], "turn": "\\ud800"}',
    '{"unfinished": ',
    "",
    b"\x00\xff\xfe\x80",
    "[" * 20_000,
    "9" * 5_000,
    '"' + "x" * 2 * 2**20 + '"',
)
_PAUSE_SECONDS = 0.2
# Default clients give up after 20 s, so a slow pong is not a missing one.
_PLAYER_PONG_SECONDS = 20.0


async def play_silent(stage: Stage, join: Callable[[], connect], probes: dict[str, Probe], timeout: float) -> None:
    """Join, read everything, ping once, and never act."""
    with contextlib.suppress(*SOCKET_ERRORS):
        async with join() as socket:
            reading = stage.spawn(_read(socket, asyncio.Event()))
            asked_at = stage.now()
            probes["player-pong"] = Probe(ok=None, detail="the episode ended before a pong came", at=asked_at)
            try:
                probes["player-pong"] = await ping(stage, socket, min(_PLAYER_PONG_SECONDS, timeout))
            finally:
                if probes["player-pong"].ok is None and (waited := stage.now() - asked_at) > 2:
                    detail = f"no pong came in the {waited:.0f} s for which the socket was open"
                    probes["player-pong"] = Probe(ok=False, detail=detail, at=stage.now())
            await reading


async def play_malformed(stage: Stage, join: Callable[[], connect], game_on: Callable[[], Awaitable[object]]) -> None:
    """Send each bad message once, joining again whenever the game hangs up, then fall silent."""
    unsent = list(_MALFORMED)
    for _ in _MALFORMED:
        with contextlib.suppress(*SOCKET_ERRORS):
            async with join() as socket:
                heard = asyncio.Event()
                reading = stage.spawn(_read(socket, heard))
                await game_on()
                while unsent and not reading.done():
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(heard.wait(), _PAUSE_SECONDS)
                    heard.clear()
                    if not reading.done():
                        await socket.send(unsent.pop(0))
                await reading
        if not unsent:
            return


async def _read(socket: ClientConnection, heard: asyncio.Event) -> None:
    with contextlib.suppress(*SOCKET_ERRORS):
        while True:
            await socket.recv(decode=False)
            heard.set()
