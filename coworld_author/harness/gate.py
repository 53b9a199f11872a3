"""Limits how many programs run, or start, at one time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class Gate:
    """Lets episodes in by turn, each weighing as many programs as it has. One that is too heavy goes in alone."""

    def __init__(self, programs: int) -> None:
        self._capacity = max(1, programs)
        self._places, self._queue = asyncio.Semaphore(self._capacity), asyncio.Lock()

    @contextlib.asynccontextmanager
    async def holding(self, programs: int) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as held:
            async with self._queue:
                for _ in range(min(programs, self._capacity)):
                    await held.enter_async_context(self._places)
            yield
