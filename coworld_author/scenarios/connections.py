"""Peers that misuse their connection: a seat or a viewer that never reads, and a seat that connects again."""

import asyncio
import base64
import contextlib
import secrets
import socket
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from coworld_author.analysis.actions import Action, changed
from coworld_author.analysis.differences import NOT_JSON
from coworld_author.analysis.script import with_tokens
from coworld_author.analysis.topics import MOST_GREETINGS, is_greeting, is_small_talk
from coworld_author.evidence.episode import Sender
from coworld_author.evidence.episode_record import Probe
from coworld_author.evidence.recorders import TOKEN_SHAPE, Watchlist
from coworld_author.evidence.terms import Role
from coworld_author.evidence.wrong_moves import DEAF_VIEWER, RETURN_RECORD, Change, ReturnRecord
from coworld_author.harness.live import Join, LiveEpisode
from coworld_author.harness.probes import player_path
from coworld_author.harness.rejoining import Rejoining, status_of
from coworld_author.harness.relay import serialized
from coworld_author.harness.wire import BINARY, TEXT, Message
from coworld_author.runtimes.interface import LOOPBACK
from coworld_author.scenarios.configs import Config
from coworld_author.scenarios.maker import ScenarioMaker

_RECEIVE_BUFFER = 4096
# As on a real network. With loopback's 64 KiB segments, the game's kernel would buffer megabytes.
_SEGMENT = 1400
_LONGEST_RESPONSE = 2**16
_HANDSHAKE_SECONDS = 30.0
_FRAMES_BEFORE_LEAVING = 2
_FRAMES_OF_A_WELCOME = 2
_TRIES = 2
_FRAMES_RESENT = 3
_HOLD_SECONDS = 1.0
_MOST_RETURNS_AFTER_A_CLOSE = 3
_FIRST_PAUSE_SECONDS = 0.04


def broken_seat_config(maker: ScenarioMaker, config: Mapping[str, Any] | None = None) -> Config:
    """In some games the join window is also the deadline for a seat's first action."""
    seconds = min(20.0, 2 * maker.timeout) + maker.size
    return maker.editor.with_window(dict(config or maker.fixture), maker.size, seconds)


def as_action(message: Message) -> Action:
    return Action(message.head, message.opcode == TEXT)


def as_message(action: Action) -> Message:
    return Message(TEXT if action.is_text else BINARY, len(action.data), action.data)


def safely_shown(action: Action, watchlist: Watchlist) -> str:
    return Action(watchlist.redact(action.data), action.is_text).shown()


def safely_changed(action: Action, change: Change, watchlist: Watchlist) -> Action | None:
    """With one word or byte changed, a secret would no longer be masked. In JSON only whole values are changed."""
    bare = TOKEN_SHAPE.sub(b"", action.data)
    return None if action.value is NOT_JSON and watchlist.redact(bare) != bare else changed(action, change)


class Caller:
    """Speaks for a seat on a line that can be dialled again, and repeats the seat's greeting there."""

    def __init__(self, live: LiveEpisode, slot: int, after_close: Callable[[], bool]) -> None:
        self._live, self._seat = live, live.seats[slot]
        self.rejoining = Rejoining(after_close)
        live.visitors.append(self._ask_for_a_line)
        self.has_heard = False
        """Whether the game has sent more than small talk."""
        self._said = 0

    async def _ask_for_a_line(self, _: int) -> None:
        """The relay exists once the game is healthy, and no seat has got through it yet."""
        if self._seat.relay:
            self._seat.relay.rejoining = self.rejoining

    def note(self, message: Message) -> bool:
        """Return whether this message of the seat's is a greeting."""
        self._said += 1
        if self._said > MOST_GREETINGS or (self.has_heard and not is_greeting(message.head, self._live.profile)):
            return False
        self.rejoining.greetings.append(serialized(message, "seat"))
        return True

    async def say(self, *messages: Message) -> bool:
        return self._seat.relay is not None and await self._seat.relay.say(*messages)


@dataclass(frozen=True)
class Reconnect:
    """The seat's connection breaks and it comes back. Then it comes again before the game has seen it go."""

    slot: int

    def install(self, live: LiveEpisode) -> None:
        returning = _Returning(live, self.slot)
        live.break_seat(self.slot, Role.RECONNECTING)
        for seat in live.seats:
            seat.filters.append(returning.filter if seat.record.slot == self.slot else returning.hold)


class _Returning:
    def __init__(self, live: LiveEpisode, slot: int) -> None:
        self._live, self._seat, self._record = live, live.seats[slot], ReturnRecord()
        self._caller = Caller(live, slot, self._was_turned_away)
        self._seen = deque[int](maxlen=32)
        self._frames = self._closes = 0
        self._is_back = asyncio.Event()
        self._is_back.set()
        live.save_at_the_end(RETURN_RECORD, self._record)

    def _was_turned_away(self) -> bool:
        """A game may take the handshake, and only then say that the seat is still taken."""
        self._closes += 1
        # It needs time to notice that the old connection has gone, and more on a busy machine.
        self._caller.rejoining.pause = _FIRST_PAUSE_SECONDS * 5 ** (min(self._closes, _MOST_RETURNS_AFTER_A_CLOSE) - 1)
        record = self._record
        return bool(record.back_at) and record.frames_after <= 1 and self._closes <= _MOST_RETURNS_AFTER_A_CLOSE

    async def hold(self, sender: Sender, message: Message) -> Sequence[Message]:
        """The others wait a moment, or a quick game would be over before the seat is back."""
        if sender == "seat":
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_back.wait(), _HOLD_SECONDS)
        return [message]

    async def filter(self, sender: Sender, message: Message) -> Sequence[Message]:
        record, relay = self._record, self._seat.relay
        if sender == "seat":
            self._caller.note(message)
            await self._caller.say(message)
            return []
        # The player has not noticed, and must not answer a frame twice.
        is_repeat = record.back_at and record.frames_after < _FRAMES_RESENT and hash(message.head) in self._seen
        self._seen.append(hash(message.head))
        if is_small_talk(message.head, self._live.profile):
            return [] if is_repeat else [message]
        self._caller.has_heard = True
        record.frames_after += 1
        if is_repeat:
            return []
        self._frames += self._live.all_joined()
        # The second try waits for a frame that is no welcome, so that the first is seen to have worked.
        is_due = record.frames_after > _FRAMES_OF_A_WELCOME if record.tries else self._frames >= _FRAMES_BEFORE_LEAVING
        if is_due and record.tries < _TRIES and relay and relay.line and not record.refusal:
            self._is_back.clear()
            record.tries, record.refusal = record.tries + 1, "got no answer"
            record.left_at, record.frames_before, record.frames_after = self._live.now(), relay.traffic.received, 0
            if await relay.line.rejoin(overlapping=record.tries > 1):
                record.back_at = self._live.now()
            record.refusal = self._caller.rejoining.refusal
            self._is_back.set()
        return [message]


@dataclass(frozen=True)
class DeafSeat:
    """The seat joins, greets the game as its player did, and never reads a byte."""

    slot: int
    greetings: tuple[Message, ...] = field(default=(), repr=False)
    added_query: str = ""

    def install(self, live: LiveEpisode) -> None:
        live.break_seat(self.slot, Role.DEAF).stand_in = partial(self._play, live)

    async def _play(self, live: LiveEpisode, _: Join) -> None:
        seat = live.seats[self.slot]
        assert seat.relay
        if seat.relay.before_joining:
            await seat.relay.before_joining()
        path = (
            player_path("/player", self.slot, seat.token) + with_tokens(self.added_query.encode(), live.tokens).decode()
        )
        traffic = seat.relay.traffic
        traffic.reached = True
        with socket.socket() as line:
            if (status := await _shake_hands(live, line, path)) != 101:
                traffic.refused_with, traffic.refused_at = status, live.now()
                return
            traffic.connected_at = live.now()
            live.note_progress()
            with contextlib.suppress(OSError):
                for greeting in self.greetings:
                    own = greeting.with_payload(with_tokens(greeting.head, live.tokens))
                    await asyncio.get_running_loop().sock_sendall(line, serialized(own, "seat"))
            await asyncio.Event().wait()


@dataclass(frozen=True)
class DeafViewer:
    """A viewer opens /global and never reads a byte."""

    def install(self, live: LiveEpisode) -> None:
        live.may_wait = True
        live.visitors.append(lambda _: self._watch(live))

    async def _watch(self, live: LiveEpisode) -> None:
        with socket.socket() as line:
            status = await _shake_hands(live, line, "/global")
            probe = Probe(ok=status == 101, detail=f"answered {status}", at=live.now(), status=status)
            live.record.probes[DEAF_VIEWER] = probe
            await asyncio.Event().wait()


async def _shake_hands(live: LiveEpisode, line: socket.socket, path: str) -> int:
    """Connect past the relay and the forwarded port, whose buffers would read for us. Return the HTTP status, or 0."""
    game = live.game.program if live.game.running else None
    if game is None or game.port is None:
        return 0
    loop, response = asyncio.get_running_loop(), b""
    key = base64.b64encode(secrets.token_bytes(16)).decode()
    request = (
        f"GET {path} HTTP/1.1\r\nHost: {LOOPBACK}:{game.port}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        f"Sec-WebSocket-Key: {key}\r\nSec-WebSocket-Version: 13\r\n\r\n"
    )
    line.setblocking(False)
    with contextlib.suppress(OSError):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, _SEGMENT)
    with contextlib.suppress(OSError):
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            await loop.sock_connect(line, game.direct or (LOOPBACK, game.port))
            await loop.sock_sendall(line, request.encode())
            while b"\r\n\r\n" not in response and len(response) < _LONGEST_RESPONSE:
                if not (chunk := await loop.sock_recv(line, 256)):
                    break
                response += chunk
    return status_of(response)
