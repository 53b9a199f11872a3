"""Limits how many programs run, or start, at one time."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator


class Gate:
    """Lets episodes in by turn, each with its weight. One that is too heavy goes in alone."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = max(1, capacity)
        self._queue = deque[tuple[int, asyncio.Event]]()

    @contextlib.asynccontextmanager
    async def holding(self, weight: int, *, first: bool = False) -> AsyncIterator[None]:
        """`first` goes to the head of the queue."""
        weight, let_in = min(weight, self._capacity), asyncio.Event()
        self._queue.insert(0 if first else len(self._queue), (weight, let_in))
        try:
            self._let_in()
            await let_in.wait()
            yield
        finally:
            if let_in.is_set():
                self._free += weight
            else:
                self._queue.remove((weight, let_in))
            self._let_in()

    def _let_in(self) -> None:
        while self._queue and self._queue[0][0] <= self._free:
            weight, let_in = self._queue.popleft()
            self._free -= weight
            let_in.set()
