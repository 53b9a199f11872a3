"""What can be done to an episode: one small class each. None knows the game's protocol."""

import asyncio
import contextlib
import random
import struct
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from websockets.asyncio.client import ClientConnection

from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.episode_record import Probe
from coworld_author.evidence.recorders import Watched
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.live import Join, LiveEpisode
from coworld_author.harness.probes import (
    LOBBY_FRAME_SECONDS,
    SOCKET_ERRORS,
    ping,
    probe_routes,
    try_door,
    try_valid_token,
)
from coworld_author.harness.relay import Cut
from coworld_author.harness.scenario import Behaviour
from coworld_author.harness.supervisor import LiveProgram
from coworld_author.harness.wire import Message

GARBAGE = b"\xff\xfe\x00" + random.Random(0).randbytes(4096)
ACTIONS_BEFORE_DROP = 2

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
_FRAMES_BEFORE_DROP = 5
_SIGTERM_SECONDS = 10.0
_KNOCKING_SECONDS = 15.0


@dataclass(frozen=True)
class Absent:
    """The seat never connects."""

    slot: int = -1

    def install(self, live: LiveEpisode) -> None:
        live.break_seat(self.slot, Role.ABSENT).runs_player = False
        if live.record.join_window is None:
            live.record.join_window = 3 * live.context.timeout


@dataclass(frozen=True)
class Late:
    """The other seats join in reverse order, and this one after them."""

    seconds: float
    slot: int = 0

    def install(self, live: LiveEpisode) -> None:
        seat = live.seats[self.slot]
        seat.record.role, seat.late_by = Role.LATE, self.seconds
        live.joining_order.reverse()


@dataclass(frozen=True)
class Silent:
    """The seat joins, reads everything, pings once, and never acts."""

    slot: int = -1

    def install(self, live: LiveEpisode) -> None:
        live.break_seat(self.slot, Role.SILENT).stand_in = partial(self._play, live)

    async def _play(self, live: LiveEpisode, join: Join) -> None:
        probes = live.record.probes
        with contextlib.suppress(*SOCKET_ERRORS):
            async with join() as socket:
                reading, asked_at = live.spawn(_read(socket, asyncio.Event())), live.now()
                probes["player-pong"] = Probe(ok=None, detail="the episode ended before a pong came", at=asked_at)
                try:
                    probes["player-pong"] = await ping(live, socket, min(_PLAYER_PONG_SECONDS, live.context.timeout))
                finally:
                    if probes["player-pong"].ok is None and (waited := live.now() - asked_at) > 2:
                        detail = f"no pong came in the {waited:.0f} s for which the socket was open"
                        probes["player-pong"] = Probe(ok=False, detail=detail, at=live.now())
                await reading


@dataclass(frozen=True)
class Malformed:
    """The seat sends each bad message once, joining again whenever the game hangs up, and then falls silent."""

    slot: int = -1

    def install(self, live: LiveEpisode) -> None:
        live.break_seat(self.slot % len(live.seats), Role.MALFORMED).stand_in = partial(self._play, live)

    async def _play(self, live: LiveEpisode, join: Join) -> None:
        unsent = list(_MALFORMED)
        for _ in _MALFORMED:
            with contextlib.suppress(*SOCKET_ERRORS):
                async with join() as socket:
                    heard = asyncio.Event()
                    reading = live.spawn(_read(socket, heard))
                    await live.until(live.all_joined, live.context.timeout)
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


@dataclass(frozen=True)
class Drop:
    """The seat's connection is cut in mid-game, for good."""

    slot: int = -1

    def install(self, live: LiveEpisode) -> None:
        seat, frames = live.break_seat(self.slot, Role.DROPPED), 0

        async def cut(sender: Sender, message: Message) -> Sequence[Message]:
            # Some baselines act seldom, so frames are counted too.
            nonlocal frames
            if live.all_joined():
                if seat.sent >= ACTIONS_BEFORE_DROP if sender == "seat" else frames >= _FRAMES_BEFORE_DROP:
                    raise Cut
                frames += sender == "game" and not is_small_talk(message.head, live.profile)
            return [message]

        seat.filters.append(cut)


# Each row is played as a scenario named `KIND-seat`, with this purpose. They take the last slot, the one before it and
# the first, since a game may mishandle only a gap among its seats.
BROKEN_SEATS: dict[Kind, tuple[Behaviour, str]] = {
    Kind.SILENT: (Silent(), "One seat connects and never acts"),
    Kind.MALFORMED: (Malformed(slot=-2), "One seat sends malformed and oversized messages"),
    Kind.DROPPED: (Drop(slot=0), "One seat's connection is cut in mid-game"),
}


@dataclass(frozen=True)
class BadFile:
    """A game-hosted seat is given these bytes in place of its player."""

    role: Role
    content: bytes = field(repr=False)
    slot: int = -1

    def install(self, live: LiveEpisode) -> None:
        live.break_seat(self.slot, self.role).file = self.content


@dataclass(frozen=True)
class Person:
    """The seat is left for a person, who may take any time."""

    slot: int

    def install(self, live: LiveEpisode) -> None:
        seat = live.seats[self.slot]
        seat.record.role, seat.runs_player, live.is_timed = Role.PERSON, False, False


@dataclass(frozen=True)
class WatchSeed:
    """Searches all that the game sends for its seed, as text and packed."""

    def install(self, live: LiveEpisode) -> None:
        seed = live.record.seed
        for needle in (str(seed).encode(), struct.pack("<I", seed), struct.pack(">I", seed)):
            live.watchlist.add(Watched("seed", "seed", needle))


@dataclass(frozen=True)
class Visitor:
    """Hands the healthy game's port to a visitor: a browser, or the person at the keyboard."""

    visit: Callable[[LiveEpisode, int], Coroutine[Any, Any, None]]

    def install(self, live: LiveEpisode) -> None:
        live.visitors.append(partial(self.visit, live))


@dataclass(frozen=True)
class TryDoors:
    """With no player seated, tries valid tokens on the wrong slots, lets visitors in, and then sends SIGTERM."""

    def install(self, live: LiveEpisode) -> None:
        live.in_place_of_play = partial(self._try, live)

    async def _try(self, live: LiveEpisode, game: LiveProgram) -> None:
        probes, tokens, watching = live.record.probes, live.tokens, live.record.spectator
        if not await probe_routes(live, game.port):
            return
        await live.until(lambda: (watching and watching.received) or not game.running, LOBBY_FRAME_SECONDS)
        if not live.context.manifest.game_hosted:
            if watching and watching.connected_at is not None:
                probes["global-lobby"] = Probe(ok=watching.received > 0, detail="no player was seated", at=live.now())
            doors = {"slot-out-of-range": try_door(live, game.port, len(tokens), tokens[-1])}
            if len(tokens) > 1:
                doors["crossed-token"] = try_door(live, game.port, 1, tokens[0])
            probes.update(zip(doors, await asyncio.gather(*doors.values()), strict=True))
            if probes["slot-out-of-range"].ok and game.running:
                # In some languages, index -1 is the last seat's.
                probes["negative-slot"] = await try_door(live, game.port, -1, tokens[-1])
        for visitor in live.visitors:
            if game.port and game.running:
                await visitor(game.port)
        await game.terminate(min(_SIGTERM_SECONDS, live.context.timeout))


@dataclass(frozen=True)
class KnockEarly:
    """Tries a valid token the moment that the game is healthy. If it is refused, tries on for a while."""

    def install(self, live: LiveEpisode) -> None:
        live.in_place_of_play = partial(self._knock, live)

    async def _knock(self, live: LiveEpisode, game: LiveProgram) -> None:
        probes = live.record.probes
        last = probes["valid-token"] = await try_valid_token(live, game.port)
        give_up_at = live.now() + min(_KNOCKING_SECONDS, live.context.timeout)
        while last.ok is False and game.running and live.now() < give_up_at:
            await asyncio.sleep(_PAUSE_SECONDS)
            last = probes["valid-token-later"] = await try_valid_token(live, game.port)
