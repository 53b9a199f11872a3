"""Seats that the harness plays itself, from a script."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from websockets.asyncio.client import ClientConnection

from coworld_author.analysis.noise import Mask
from coworld_author.analysis.script import Cue, Heard, Line, Script, Window, remember, spoken, with_tokens
from coworld_author.evidence.episode_record import ScriptedPlay
from coworld_author.harness.live import Join, LiveEpisode
from coworld_author.harness.probes import SOCKET_ERRORS

# After this many misses the game has gone another way, and waiting for the script would only slow it.
_MISSES_TO_GIVE_UP = 3
_GRACE_SECONDS = 0.05
_QUIET_SECONDS = 1.0
_ORDER_SECONDS = 0.25
_FRAMES_KEPT = 200


@dataclass(frozen=True)
class Scripted:
    """Each of these seats sends its recorded messages, at the same points and in the same order as before.

    Where the game goes another way, a seat answers the nearest thing to its cue. It never makes up a message.
    """

    script: Script = field(repr=False)
    slots: tuple[int, ...]
    spacing: float = 0.003
    """Seconds between two seats' messages, so that the game reads them in order."""
    longest: float | None = None
    """The seconds after which the episode is ended."""

    def install(self, live: LiveEpisode) -> None:
        order = _Order(live, self)
        for slot in self.slots:
            seat = live.seats[slot]
            seat.record.scripted, seat.stand_in = True, _Actor(live, order, slot).play
            seat.added_query = with_tokens(self.script.queries[slot].encode(), live.tokens).decode()
        if seconds := self.longest:
            live.visitors.append(lambda _: _end_after(live, seconds))


async def _end_after(live: LiveEpisode, seconds: float) -> None:
    await asyncio.sleep(seconds)
    live.has_shown_enough = True


class _Order:
    """Lets the seats' lines through in the recorded order."""

    def __init__(self, live: LiveEpisode, scripted: Scripted) -> None:
        self._live, self._spacing = live, scripted.spacing
        self.lines = {slot: deque[tuple[int, Line]]() for slot in scripted.slots}
        for number, line in enumerate(scripted.script.lines):
            if line.slot in self.lines:
                self.lines[line.slot].append((number, line))
        messages = sum(line.kind != "close" for lines in self.lines.values() for _, line in lines)
        self.play = live.record.scripted = ScriptedPlay(source=scripted.script.source, messages=messages)
        self._moved = asyncio.Event()
        self._last = (-1, 0.0)

    async def wait_for_turn(self, slot: int, number: int) -> None:
        def is_first() -> bool:
            return all(not lines or lines[0][0] >= number for lines in self.lines.values())

        if self.play.out_of_order >= _MISSES_TO_GIVE_UP:
            return
        while not is_first():
            self._moved.clear()
            if not await _until(self._moved, self._moved.is_set, _ORDER_SECONDS + 20 * self._spacing):
                if self._live.all_joined():
                    self.play.out_of_order += 1
                    return
                if self._live.has_broken_seat or any(seat.late_by for seat in self._live.seats):
                    return
        if self._last[0] != slot:
            await asyncio.sleep(self._last[1] + self._spacing - self._live.now())

    def passed(self, slot: int, *, for_good: bool = False) -> None:
        if for_good:
            self.lines[slot].clear()
        else:
            self.lines[slot].popleft()
            self._last = slot, self._live.now()
        self._moved.set()


class _Actor:
    def __init__(self, live: LiveEpisode, order: _Order, slot: int) -> None:
        self._live, self._order, self._slot = live, order, slot
        self._mask = Mask(live.record)
        self._unread = deque[Heard](maxlen=_FRAMES_KEPT)
        self._latest: dict[str, Heard] = {}
        self._news = asyncio.Event()
        self._unlike = 0

    async def play(self, join: Join) -> None:
        try:
            with contextlib.suppress(*SOCKET_ERRORS):
                async with join() as socket:
                    speaking = self._live.spawn(self._speak(socket))
                    try:
                        while True:
                            self._unread.append(Heard(await socket.recv(decode=False), self._mask, self._live.profile))
                            self._news.set()
                    finally:
                        speaking.cancel()
        finally:
            self._order.passed(self._slot, for_good=True)

    async def _speak(self, socket: ClientConnection) -> None:
        lines = self._order.lines[self._slot]
        with contextlib.suppress(*SOCKET_ERRORS):
            while lines:
                number, line = lines[0]
                on_cue = await self._wait_for(line.cue) if line.cue else await self._sit_out(line)
                if line.kind == "close":
                    self._order.passed(self._slot)
                    # A seat that left at the recorded end must not leave a game that has gone another way.
                    if on_cue:
                        await socket.close()
                    return
                await self._order.wait_for_turn(self._slot, number)
                data = spoken(line, self._latest, self._live.tokens, self._order.play.ids)
                await socket.send(data, text=line.kind == "text")
                self._order.play.sent += 1
                self._order.play.off_cue += not on_cue
                self._order.passed(self._slot)

    def _next(self) -> Heard:
        remember(self._latest, heard := self._unread.popleft())
        return heard

    async def _sit_out(self, line: Line) -> bool:
        """A line with no cue was sent by the player's own clock, and before the game's next move."""
        ends = self._live.now() + line.delay
        while self._unread or await _until(self._news, lambda: self._unread, ends - self._live.now()):
            if not self._unread[0].is_small_talk:
                break
            self._next()
        return self._unlike < _MISSES_TO_GIVE_UP

    async def _wait_for(self, cue: Cue) -> bool:
        """Return whether the cue came: the same frame, or as many of its topic as before."""
        window, settles_at = Window(only=cue.topic), None
        while True:
            if settles_at is not None:
                seconds: float | None = settles_at - self._live.now()
            else:
                seconds = _QUIET_SECONDS + cue.pause if window.last else None
            if not await _until(self._news, lambda: self._unread, seconds):
                break
            if settles_at is not None and not self._is_next(cue):
                break
            if (heard := self._next()).is_small_talk:
                continue
            window.add(heard)
            if heard.topic == cue.topic and heard.mark == cue.mark and window.marks[cue.mark] >= cue.nth_of_mark:
                self._unlike = 0
                return True
            if settles_at is None and window.topics[cue.topic] >= cue.nth_of_topic:
                # The very frame may be just behind this one.
                settles_at = self._live.now() + (_GRACE_SECONDS if self._unlike < _MISSES_TO_GIVE_UP else 0)
        self._unlike += 1
        return settles_at is not None

    def _is_next(self, cue: Cue) -> bool:
        """Whether the cue is among the unread frames. If it is not, they belong to the lines to come."""
        return any(heard.mark == cue.mark for heard in self._unread)


async def _until(event: asyncio.Event, condition: Callable[[], object], seconds: float | None) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                event.clear()
                await event.wait()
    return bool(condition())
