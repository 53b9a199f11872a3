"""Watches a replay viewer, left alone, for as long as it takes to know what it does.

A sound viewer is watched at real speed only until it has been seen to play. A doubtful one gets the whole wait, which
is counted in our own pauses and not by the clock, so that a busy machine lengthens it.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from coworld_author.browser.chromium import Chromium
from coworld_author.browser.playthrough import Allowance, play_through, repeat_fault
from coworld_author.browser.tab import Tab, Target, noting_trouble, open_window
from coworld_author.evidence.browser import Playthrough, Visit
from coworld_author.harness.scenario import core_count

WIDE = (960, 540)
NARROW = (360, 640)

_GLANCE_SECONDS = 0.1
_LOOK_SECONDS = 0.55
_FEWEST_LOOKS = 4
_PACED_SECONDS = 2.5
_ATTEMPTS = 10
_CONTROLS = 3

Enough = Callable[[Visit], bool]


def is_playing(visit: Visit) -> bool:
    if visit.broken or all(shot.canvas_blank for shot in visit.shots):
        return False
    return visit.advanced and len(visit.shots) >= _FEWEST_LOOKS


def has_begun(visit: Visit) -> bool:
    return not (visit.broken or visit.lacks_replay or visit.says_loading) and visit.drew


async def undisturbed(attempt: Callable[[], Awaitable[Visit]]) -> Visit:
    """Every container that starts or stops changes the machine's network, and may so spoil a visit."""
    for _ in range(_ATTEMPTS):
        if not (visit := await attempt()).network_changed:
            return visit
    return Visit(trouble="This machine's network kept changing while the page loaded; run again with fewer --jobs.")


@dataclass(frozen=True)
class Watcher:
    browser: Chromium
    timeout: float
    """The longest wait for a download, or for a page that does not answer."""
    patient: bool = False
    """Whether one replay may take all that is left of the time budget."""
    cores: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(core_count()))

    @property
    def longest_watch(self) -> float:
        """How long a still picture is given to move."""
        return max(3.0, self.timeout / 4)

    async def watch(
        self, target: Target, size: tuple[int, int] = WIDE, *, enough: Enough = is_playing, until: float | None = None
    ) -> Visit:
        """With `until`, a moment on the monotonic clock, go on to the replay's end."""
        visit = await undisturbed(lambda: self._watch_once(target, size, enough, until))
        if until is not None and visit.playthrough and visit.playthrough.fault:
            await self._control(target, size, visit.playthrough, until)
        return visit

    async def _watch_once(self, target: Target, size: tuple[int, int], enough: Enough, until: float | None) -> Visit:
        visit = Visit(width=size[0], height=size[1], ending=None if until is None else "unfinished")
        with noting_trouble(visit):
            async with self._opened(target, visit, follows_trail=until is not None) as tab:
                await self._look_until(tab, enough, measure=size == NARROW)
                if until is not None and has_begun(visit) and not visit.network_changed:
                    await play_through(tab, self._allowance(until), self.longest_watch)
        return visit

    async def _control(self, target: Target, size: tuple[int, int], seen: Playthrough, until: float) -> None:
        """A fast clock must not be what breaks a viewer, so its error counts only if it comes at real speed too."""
        for _ in range(_CONTROLS):
            visit = Visit(width=size[0], height=size[1])
            with noting_trouble(visit):
                async with self._opened(target, visit, follows_trail=True) as tab:
                    if await repeat_fault(tab, seen, self._allowance(until)) and not visit.network_changed:
                        return

    def _allowance(self, until: float) -> Allowance:
        """For one playthrough. An episode that used up the budget still gets some time."""
        now = time.monotonic()
        latest = max(until, now + 2 * self.longest_watch)
        return Allowance(latest - now if self.patient else min(latest - now, self.timeout), latest, self.cores)

    @contextlib.asynccontextmanager
    async def _opened(self, target: Target, visit: Visit, *, follows_trail: bool) -> AsyncIterator[Tab]:
        size = visit.width, visit.height
        async with (
            open_window(self.browser, target, size, self.timeout, follows_trail=follows_trail) as window,
            window.visit(target, visit) as tab,
        ):
            await self.wait_for_load(tab)
            yield tab

    async def wait_for_load(self, tab: Tab) -> None:
        """So that the first picture is taken at `ready`, or failing that when the replay has come."""
        visit, waited, idle = tab.visit, 0.0, 0.0
        await tab.load()
        while waited < self.timeout and idle < _PACED_SECONDS:
            loaded = await tab.glance()
            if visit.first_posted("ready") or visit.network_changed:
                return
            quiet = loaded and not tab.downloading
            fed = not visit.lacks_replay
            if quiet and (visit.broken or (fed and not visit.owes_ready)):
                return
            await asyncio.sleep(_GLANCE_SECONDS)
            waited += _GLANCE_SECONDS
            idle = idle + _GLANCE_SECONDS if loaded and (quiet or (fed and waited > self.longest_watch)) else 0.0

    async def _look_until(self, tab: Tab, enough: Enough, *, measure: bool) -> None:
        visit, waited, loading = tab.visit, 0.0, 0.0
        while True:
            await tab.look(measure=measure)
            if visit.network_changed or (visit.first_posted("error") and (waited or enough(visit))):
                return
            if enough(visit) and (visit.broken or not visit.owes_ready):
                return
            # A slow load has an allowance of its own, and takes nothing from the time to move.
            allowance = self.longest_watch if visit.errors else 2 * self.longest_watch
            if loading >= allowance or waited - loading >= self.longest_watch:
                return
            if waited >= _PACED_SECONDS:
                # It may count frames rather than time.
                await tab.hurry()
            pause = _LOOK_SECONDS * (1 if waited < _PACED_SECONDS else 2)
            await asyncio.sleep(pause)
            waited += pause
            if visit.still_loading:
                loading += pause
