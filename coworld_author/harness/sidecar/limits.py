"""The sidecar's limits on calls a minute and on spending."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from coworld_author.evidence.model_calls import Route, Rule
from coworld_author.harness.sidecar.exchange import Refusal
from coworld_author.manifest.model_settings import SYSTEM_ONE_FACTOR, ModelSettings

THINKING_SECONDS = 0.01
"""How long a reply is held that no real model wrote, so that calls made side by side are seen to overlap."""


class HostedClock:
    """Runs fast while a reply is held, as if it took the stated latency.

    On the real clock, a game that waits for instant replies would meet a rate limit that it never meets hosted.
    """

    def __init__(self, now: Callable[[], float], latency: float) -> None:
        self._now, self._speed = now, max(1.0, latency / THINKING_SECONDS)
        self._held: list[float] = []
        self._read_at = self._reading = 0.0

    def __call__(self) -> float:
        now = self._now()
        # A busy machine holds a reply for longer than it was asked to.
        fast = max(0.0, min(now, max(self._held, default=0.0) + THINKING_SECONDS) - self._read_at) if self._held else 0
        self._reading += now - self._read_at + fast * (self._speed - 1)
        self._read_at = now
        return self._reading

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        self()
        self._held.append(since := self._read_at)
        try:
            yield
        finally:
            self()
            self._held.remove(since)


class Meter:
    """What one program's sidecar counts. A seat of None is the game's own account."""

    def __init__(self, settings: ModelSettings, seats: int, clock: Callable[[], float]) -> None:
        self._settings, self._seats, self._clock = settings, seats, clock
        self._buckets: dict[tuple[int | None, bool], tuple[float, float]] = {}
        self._spent: defaultdict[int | None, float] = defaultdict(float)
        self._throttled = Counter[int | None]()
        self.spend_limit = settings.spend_limit_usd

    def _per_minute(self, seat: int | None, is_system_one: bool) -> int:
        shares = self._seats if seat is None else 1
        return self._settings.calls_per_minute * shares * (SYSTEM_ONE_FACTOR if is_system_one else 1)

    def _limit_of(self, seat: int | None) -> float | None:
        return None if seat is None else self.spend_limit

    def admit(self, seat: int | None, route: Route) -> Refusal | None:
        """A bucket holds a minute's calls and refills evenly. A refused call takes nothing from it."""
        if (limit := self._limit_of(seat)) is not None and self._spent.get(seat, 0.0) >= limit:
            message = f"The spend limit of ${limit:g} for this episode has been reached."
            return Refusal(429, "spend_limit", message, broke=Rule.SPEND_LIMIT)
        is_system_one, now = route == Route.SYSTEM_ONE, self._clock()
        size = self._per_minute(seat, is_system_one)
        left, since = self._buckets.get((seat, is_system_one), (size, now))
        left = min(size, left + (now - since) * size / 60)
        if left < 1:
            self._throttled[seat] += 1
            message = f"More than {size} calls a minute."
            return Refusal(429, "request_rate_limit", message, (1 - left) * 60 / size, broke=Rule.RATE_LIMIT)
        self._buckets[seat, is_system_one] = left - 1, now
        return None

    def charge(self, seat: int | None, cost: float) -> None:
        self._spent[seat] += cost

    def headers(self, seat: int | None) -> dict[str, str]:
        headers = {"X-Coworld-Spend-Usd": f"{self._spent.get(seat, 0.0):.6f}"}
        if (limit := self._limit_of(seat)) is not None:
            headers["X-Coworld-Spend-Limit-Usd"] = f"{limit:.6f}"
        return headers

    def statement(self, seat: int | None) -> dict[str, Any]:
        """The answer to `GET /spend`."""
        spent, limit = self._spent.get(seat, 0.0), self._limit_of(seat)
        return {
            "spend_usd": spent,
            "spend_by_slot": {str(slot): total for slot, total in self._spent.items() if slot is not None},
            "spend_limit_usd": limit,
            "remaining_usd": None if limit is None else max(0.0, limit - spent),
            "rate_limited_requests": self._throttled[seat],
            "request_limit_per_minute": self._per_minute(seat, False),
            "system_one_request_limit_per_minute": self._per_minute(seat, True),
        }
