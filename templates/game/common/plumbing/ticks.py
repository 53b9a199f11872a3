"""The pace of a game on a clock: a tick waits for nobody, and a seat's latest action holds."""

import asyncio
import time

from plumbing.interface import IllegalAction, View
from plumbing.referee import Move, Referee
from plumbing.seats import Seats
from plumbing.wire import Answer


class Ticks:
    def __init__(self, ticks_per_second: float, referee: Referee, seats: Seats) -> None:
        self._seconds = 1 / ticks_per_second
        self._referee = referee
        self._seats = seats
        self._held: dict[int, Answer] = {}
        self._due: float | None = None
        seats.on_answer = self._held.__setitem__

    def timing(self) -> View:
        """The fields that tell a seat how long it has."""
        return {"seconds": self._seconds, "realtime": True}

    async def collect(self) -> dict[int, Move]:
        """The moves that the seats hold when the tick is due."""
        now = time.monotonic()
        # After a stall the clock goes on from now: a burst of ticks would give the seats no time.
        self._due = max((self._due or now) + self._seconds, now + self._seconds / 2)
        await asyncio.sleep(self._due - now)
        moves = {}
        for slot in sorted(self._seats.awaited & self._held.keys()):
            answer = self._held[slot]
            try:
                moves[slot] = self._referee.judge(slot, answer.action, answer.source)
            except IllegalAction as error:
                del self._held[slot]
                self._seats.complain(slot, str(error))
        return moves
