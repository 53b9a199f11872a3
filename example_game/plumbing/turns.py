"""The pace of a game in turns: wait, within bounds, for each mover's answer."""

import asyncio
import time
from collections import Counter

from plumbing.config import Config
from plumbing.interface import IllegalAction, View
from plumbing.referee import Move, Referee
from plumbing.seats import Seats
from plumbing.wire import Answer

MAX_TRIES = 20


class Turns:
    def __init__(self, config: Config, referee: Referee, seats: Seats) -> None:
        self._config = config
        self._referee = referee
        self._seats = seats
        self._moves: dict[int, Move] = {}
        self._tries: Counter[int] = Counter()
        seats.on_answer = self._receive

    def timing(self) -> View:
        """The fields that tell a seat how long it has."""
        return {"seconds": self._seconds()}

    async def collect(self) -> dict[int, Move]:
        """The moves that come in time from the seats that were just asked."""
        seats = self._seats
        self._moves, self._tries = {}, Counter()
        began = time.monotonic()
        deadline = began + self._seconds()
        # Serve the sockets even when there is nobody to wait for.
        await asyncio.sleep(0)
        while (until := min(deadline, self._patience())) > time.monotonic():
            await seats.wait_for_change(until)
        for slot in seats.awaited:
            # A seat that was away all turn held nobody up, and is waited for when it comes.
            if seats[slot].send or seats[slot].away_after > began:
                seats[slot].missed_in_a_row += 1
        seats.awaited = set()
        return self._moves

    def _seconds(self) -> float:
        rules, usual = self._referee.rules, self._config.turn_timeout
        return rules.seconds_to_answer(usual) if rules.to_move() else usual

    def _receive(self, slot: int, answer: Answer) -> None:
        seats = self._seats
        # Even an answer that is late or illegal shows that the seat is worth waiting for.
        seats[slot].missed_in_a_row = 0
        if answer.turn != seats.turn or slot not in seats.awaited:
            return
        self._tries[slot] += 1
        try:
            self._moves[slot] = self._referee.judge(slot, answer.action, answer.source)
        except IllegalAction as error:
            again = answer.retry and self._tries[slot] < MAX_TRIES
            seats.complain(slot, str(error), retry=again)
            if again:
                return
        seats.awaited.remove(slot)

    def _patience(self) -> float:
        """Until when some seat that has yet to answer deserves waiting for."""
        awaited = (self._seats[slot] for slot in self._seats.awaited)
        alert = (seat for seat in awaited if seat.missed_in_a_row < self._config.idle_after)
        return max((float("inf") if seat.send else seat.away_after for seat in alert), default=0.0)
