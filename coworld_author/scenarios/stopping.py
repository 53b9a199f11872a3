"""Behaviours that end an episode once it has shown enough, and the one that measures it meanwhile."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from coworld_author.analysis.memory import SECONDS_TO_SHOW_GROWTH, steady_growth
from coworld_author.evidence.memory import MEMORY_USE, MemoryUse
from coworld_author.evidence.output import write_record
from coworld_author.evidence.terms import Role
from coworld_author.harness.live import Join, LiveEpisode, LiveSeat
from coworld_author.harness.probes import LOBBY_FRAME_SECONDS

SEVERAL_ACTIONS = 5

# A short variant ends by itself in this time, which shows more than cutting it off would.
_LEAST_SECONDS = 4.0
_FRAMES_UNANSWERED = 20
_MOVING_SECONDS = 1.0
_SAMPLE_SECONDS = 0.5
_MOST_SAMPLES = 1000
_QUIET_SECONDS = 1.5
_SCRIPTED_SECONDS = 4.0
_ENDING_SECONDS = 2.0
# This process reads every frame, and ten floods at once would hold up the episodes beside them.
_CHEAP_BYTES = 2 * 2**20


def _is_moving(live: LiveEpisode) -> bool:
    """An episode that stands still, or has lost a player, is left to end as such."""
    crashed = any(seat.program and seat.program.crashed for seat in live.record.seats)
    return not crashed and live.now() - live.last_progress < _MOVING_SECONDS


async def _stop_when(live: LiveEpisode, condition: Callable[[], object]) -> None:
    await live.until(lambda: _is_moving(live) and condition(), math.inf)
    live.has_shown_enough = True


@dataclass(frozen=True)
class UntilAllHaveActed:
    """Ends the episode once each bundled player has acted several times, or has had the chance to."""

    def install(self, live: LiveEpisode) -> None:
        live.visitors.append(lambda _: self._watch(live))

    async def _watch(self, live: LiveEpisode) -> None:
        began = await live.until_seated()
        if not any(seat.relay for seat in live.seats):
            # No action can be seen, and a game that runs its players may send nothing while they play.
            await asyncio.sleep(_LEAST_SECONDS)
            watching = live.record.spectator
            await live.until(lambda: watching and watching.received, max(LOBBY_FRAME_SECONDS, live.context.timeout))
            live.has_shown_enough = True
            return

        def has_played(seat: LiveSeat) -> bool:
            traffic, now = seat.record.traffic, live.now()
            if traffic is None or traffic.sent >= SEVERAL_ACTIONS:
                return True
            # Some seats only register, and the game plays for them.
            silent_for = now - max(began, traffic.last_sent_at or 0)
            watched = live.record.spectator.received if traffic.sent and live.record.spectator else 0
            return max(traffic.received, watched) >= _FRAMES_UNANSWERED and silent_for > 2 * _LEAST_SECONDS

        def has_shown_enough() -> bool:
            played = live.now() - began
            waiting = {seat.record.player for seat in live.seats} - {
                s.record.player for s in live.seats if has_played(s)
            }
            return played > live.context.timeout / 2 or (played > _LEAST_SECONDS and not waiting)

        await _stop_when(live, has_shown_enough)


@dataclass(frozen=True)
class PlayFor:
    """Ends an episode that is still moving after this long, and after so many times the fixture's length."""

    seconds: float
    fixtures: float = 0.0

    def install(self, live: LiveEpisode) -> None:
        live.visitors.append(lambda _: self._watch(live))

    async def _watch(self, live: LiveEpisode) -> None:
        began, context = await live.until_seated(), live.context

        def is_due() -> bool:
            as_long = self.fixtures * (context.usual_seconds or math.inf) if self.fixtures else 0
            return live.now() - began > max(self.seconds, as_long)

        await _stop_when(live, is_due)


@dataclass(frozen=True)
class Measured:
    """Samples the game's memory. With `fixtures`, ends an episode whose pace shows that the budget is too small."""

    fixtures: float | None = None
    """How many times the fixture's length its config says that it is."""

    def install(self, live: LiveEpisode) -> None:
        live.visitors.append(lambda _: self._sample(live))

    async def _sample(self, live: LiveEpisode) -> None:
        game = live.game.program
        began, use, pause = await live.until_seated(), MemoryUse(), _SAMPLE_SECONDS
        try:
            while game and not game.exit.done() and live.record.ended_at is None:
                if size := await game.memory():
                    use.samples.append((round(live.now(), 2), size))
                if len(use.samples) > _MOST_SAMPLES:
                    use.samples, pause = use.samples[::2], 2 * pause
                # Memory that grows is followed for as long as the budget lasts, to see whether it levels off.
                if self._cannot_finish(live, live.now() - began) and not steady_growth(use.samples):
                    live.has_shown_enough = True
                await asyncio.sleep(pause)
        finally:
            write_record(live.folder / MEMORY_USE, use)

    def _cannot_finish(self, live: LiveEpisode, played: float) -> bool:
        usual = live.context.usual_frames
        received = live.record.most_received
        if not (self.fixtures and usual and received and _is_moving(live)) or played < 2 * SECONDS_TO_SHOW_GROWTH:
            return False
        return played * (self.fixtures * usual / received - 1) > 2 * live.context.time_left


@dataclass(frozen=True)
class CheapPlay:
    """Keeps an episode short whose seats follow another seed's script. It comes after the behaviour that seats them.

    When the script no longer fits, the seats hang up: most games then play on to their end without waiting.
    """

    recorded_seconds: float

    def install(self, live: LiveEpisode) -> None:
        leave = asyncio.Event()
        for seat in live.seats:
            if seat.stand_in:
                seat.stand_in = partial(_play_until, live, leave, seat.stand_in)
        live.visitors.append(lambda _: self._watch(live, leave))
        live.visitors.append(lambda _: _stop_when(live, lambda: _bytes_sent_to_seats(live) > _CHEAP_BYTES))

    async def _watch(self, live: LiveEpisode, leave: asyncio.Event) -> None:
        await live.until_seated()
        scripted = [seat.record for seat in live.seats if seat.stand_in]
        stuck = await live.until(
            lambda: scripted and live.now() - live.last_progress > _QUIET_SECONDS, _SCRIPTED_SECONDS
        )
        if live.record.ended_at is None and (stuck or self.recorded_seconds < _SCRIPTED_SECONDS):
            for seat in scripted:
                seat.role = Role.DROPPED
            leave.set()
            await asyncio.sleep(_ENDING_SECONDS)
        live.has_shown_enough = True


def _bytes_sent_to_seats(live: LiveEpisode) -> int:
    return sum(seat.traffic.received * seat.traffic.largest_frame for seat in live.record.seats if seat.traffic)


async def _play_until(
    live: LiveEpisode, leave: asyncio.Event, play: Callable[[Join], Coroutine[Any, Any, None]], join: Join
) -> None:
    playing = live.spawn(play(join))
    await leave.wait()
    playing.cancel()
