"""The pace of a game on a clock: a tick waits for nobody, and a seat's latest action holds."""

import asyncio
import time

from plumbing.interface import IllegalAction, View
from plumbing.referee import Move, Referee
from plumbing.seats import Seats
from plumbing.wire import Answer

# After a stall the clock makes up at most this much. Past it, hurrying would hurt the seats more than ending late.
MAX_CATCH_UP_SECONDS = 1.0


class Ticks:
    def __init__(self, ticks_per_second: float, referee: Referee, seats: Seats) -> None:
        if not ticks_per_second > 0:
            raise ValueError(f"the rules' `ticks_per_second` must be above 0, and is {ticks_per_second}")
        self._rate = ticks_per_second
        self._referee = referee
        self._seats = seats
        self._held: dict[int, Answer] = {}
        # When the last tick should have come, and when it did.
        self._due = self._came = 0.0
        # However many messages a seat sends, only the last is judged, once a tick.
        seats.on_answer = self._held.__setitem__

    def timing(self) -> View:
        """The fields that tell a seat how long it has."""
        return {"seconds": self._seconds(), "realtime": True, "ticks_per_second": self._rate}

    async def collect(self) -> dict[int, Move]:
        """The moves that the seats hold when the tick is due."""
        now, seconds = time.monotonic(), self._seconds()
        if self._referee.turn == 0:
            self._due = self._came = now
        # Counted from the last tick's due time, so that neither the rules' work nor a late wake-up adds up to drift.
        self._due = max(self._due, now - MAX_CATCH_UP_SECONDS) + seconds
        # A late clock runs at no more than twice its speed: a burst of ticks would give the seats no time.
        await asyncio.sleep(max(self._due, self._came + seconds / 2) - now)
        self._came = time.monotonic()
        return self._judge_held()

    def _seconds(self) -> float:
        rules, usual = self._referee.rules, 1 / self._rate
        return rules.seconds_to_answer(usual) if rules.to_move() else usual

    def _judge_held(self) -> dict[int, Move]:
        """An action holds until its seat leaves or the rules refuse it. From then on the seat gets the fallback."""
        moves = {}
        for slot, answer in sorted(self._held.items()):
            if not self._seats[slot].send:
                del self._held[slot]
            elif slot in self._seats.awaited:
                try:
                    moves[slot] = self._referee.judge(slot, answer.action, answer.source)
                except IllegalAction as error:
                    del self._held[slot]
                    self._seats.complain(slot, str(error))
        return moves
