"""Who is seated, and the bounded wait for their answers.

Nothing here knows how a seat is reached. A backend calls `attach`, `receive` and `detach`, and offers `close`.
"""

import asyncio
import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from plumbing.config import Config
from plumbing.interface import View
from plumbing.wire import Send, decode_action, encode, log

MAX_RECONNECT_GRACE_SECONDS = 2.0


class Backend(Protocol):
    async def close(self, *, finished: bool) -> None:
        """Deliver what was sent and release the seats. `finished` is false when the episode was cut short."""


class Seat:
    def __init__(self) -> None:
        self.send: Send | None = None
        self.has_joined = False
        self.away_after = 0.0
        self.missed_in_a_row = 0
        self.told_of_error = False
        # Sent again after a reconnect.
        self.latest_frame: View | None = None


class Seats:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._seats = [Seat() for _ in config.tokens]
        self._changed = asyncio.Event()
        self._turn = -1
        self._awaited: set[int] = set()
        self._answers: dict[int, object] = {}

    def attach(self, slot: int, send: Send) -> None:
        seat = self._seats[slot]
        if not seat.has_joined:
            log(f"seat {slot} joined")
        seat.send, seat.has_joined, seat.missed_in_a_row = send, True, 0
        send(encode({"type": "welcome", "slot": slot, "names": self._config.names}))
        self._send_latest(slot)
        self._changed.set()

    def detach(self, slot: int) -> None:
        seat = self._seats[slot]
        seat.send = None
        # Without a short grace, quick rivals would finish the game before a reloaded page is back.
        seat.away_after = time.monotonic() + min(MAX_RECONNECT_GRACE_SECONDS, self._config.turn_timeout / 4)
        self._changed.set()

    def receive(self, slot: int, message: str | bytes) -> None:
        decoded = decode_action(message)
        if decoded is None:
            if not self._seats[slot].told_of_error:
                self.complain(slot, 'expected a JSON object like {"turn": 0, "action": ...}')
            return
        turn, action = decoded
        # Even an answer that comes too late shows that the seat is worth waiting for.
        self._seats[slot].missed_in_a_row = 0
        if turn == self._turn and slot in self._awaited:
            self._awaited.remove(slot)
            self._answers[slot] = action
            self._changed.set()

    def complain(self, slot: int, message: str) -> None:
        seat = self._seats[slot]
        seat.told_of_error = True
        if seat.send:
            seat.send(encode({"type": "error", "turn": max(self._turn, 0), "message": message}))

    async def wait_for_players(self) -> None:
        deadline = time.monotonic() + self._config.connect_timeout
        while not all(seat.has_joined for seat in self._seats) and time.monotonic() < deadline:
            await self._wait_for_change(deadline)
        for slot, seat in enumerate(self._seats):
            if not seat.has_joined:
                log(f"starting without seat {slot}")

    async def ask(self, turn: int, frames: Sequence[View], movers: Sequence[int]) -> Mapping[int, object]:
        """Show every seat its frame, and return the movers' answers that came in time."""
        self._turn, self._awaited, self._answers = turn, set(movers), {}
        self.show(frames)
        deadline = time.monotonic() + self._config.turn_timeout
        # Serve the sockets even when there is nobody to wait for.
        await asyncio.sleep(0)
        while (until := min(deadline, self._patience())) > time.monotonic():
            await self._wait_for_change(until)
        for slot in self._awaited:
            self._seats[slot].missed_in_a_row += 1
        self._awaited = set()
        return self._answers

    def show(self, frames: Sequence[View]) -> None:
        for slot, (seat, frame) in enumerate(zip(self._seats, frames, strict=True)):
            seat.latest_frame, seat.told_of_error = frame, False
            self._send_latest(slot)

    def _send_latest(self, slot: int) -> None:
        seat = self._seats[slot]
        if seat.send and seat.latest_frame:
            seat.send(encode({**seat.latest_frame, "act": slot in self._awaited}))

    def _patience(self) -> float:
        """Until when some seat that has yet to answer deserves waiting for."""
        awaited = (self._seats[slot] for slot in self._awaited)
        alert = (seat for seat in awaited if seat.missed_in_a_row < self._config.idle_after)
        return max((float("inf") if seat.send else seat.away_after for seat in alert), default=0.0)

    async def _wait_for_change(self, until: float) -> None:
        self._changed.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(until - time.monotonic()):
                await self._changed.wait()
