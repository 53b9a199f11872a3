"""Lets the seats' actions through in slot order, so that a race between seats cannot tell two runs apart."""

import asyncio
import contextlib

_GATHERING_SECONDS = 0.08
_SPACING_SECONDS = 0.005


class Turnstile:
    def __init__(self, seats: int) -> None:
        self._seats = seats
        self._waiting: set[int] = set()
        self._all_here = asyncio.Event()

    async def admit(self, slot: int) -> None:
        self._waiting.add(slot)
        if len(self._waiting) == self._seats:
            self._all_here.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._all_here.wait(), _GATHERING_SECONDS)
        while any(other < slot for other in self._waiting):
            await asyncio.sleep(_SPACING_SECONDS)
        await asyncio.sleep(_SPACING_SECONDS)
        self._waiting.discard(slot)
        self._all_here.clear()
