"""How long and how often to ask again for work that is pending."""

import asyncio
import time

FIRST_POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 15.0


class Patience:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._interval = FIRST_POLL_SECONDS

    @property
    def lasts(self) -> bool:
        return time.monotonic() < self._deadline

    async def pause(self) -> None:
        await asyncio.sleep(min(self._interval, self._deadline - time.monotonic()))
        self._interval = min(self._interval * 1.5, _LONGEST_POLL_SECONDS)

    @property
    def advice(self) -> str:
        if self.seconds:
            return f"Waited {self.seconds:g} s; the same command goes on from here."
        return "Add --wait, or run this again later."
