"""Watches a replay viewer, left alone, for as long as it takes to know what it does.

A sound viewer is left as soon as it has been seen to play. Only a doubtful one gets the whole wait, which is counted
in our own pauses and not by the clock, so that a busy machine lengthens it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from coworld_author.browser.chromium import Chromium
from coworld_author.browser.tab import Sample, Tab, Target, noting_trouble, open_window
from coworld_author.evidence.browser import Visit

_FEWEST_STATES = 3
WIDE = (960, 540)
NARROW = (360, 640)

_GLANCE_SECONDS = 0.1
_LOOK_SECONDS = 0.55
_CLOSE_LOOK_SECONDS = 0.3
_FEWEST_LOOKS = 4
_PACED_SECONDS = 2.5
_ATTEMPTS = 10

Enough = Callable[[Visit], bool]


def _slider_fell_back(samples: Sequence[Sample]) -> bool:
    *before, now = samples
    # With several, one may be a bar that fills in every turn.
    if any(len(sample.sliders) != 1 for sample in samples) or not before:
        return False
    positions = [sample.sliders[0] for sample in before]
    rose = positions == sorted(positions) and len(set(positions)) >= _FEWEST_STATES
    return rose and positions[-1] > 1 and now.sliders[0] < (positions[0] + positions[-1]) / 2


def _opening_came_again(samples: Sequence[Sample]) -> bool:
    """Several states of the opening, shown again after others. One alone may be chance, or "Red to move"."""
    by_text = len({sample.text for sample in samples}) > _FEWEST_STATES

    def same(one: Sample, other: Sample) -> bool:
        return one.text == other.text and (by_text or one.picture.resembles(other.picture))

    half = len(samples) // 2
    recent = samples[max(half, len(samples) - 24) :]
    states: list[Sample] = []
    for sample in samples[: min(half, 24)]:
        if not any(same(sample, state) for state in states):
            states.append(sample)
    return sum(any(same(state, sample) for sample in recent) for state in states) >= _FEWEST_STATES


def is_playing(visit: Visit) -> bool:
    if visit.broken or all(shot.canvas_blank for shot in visit.shots):
        return False
    return visit.advanced and len(visit.shots) >= _FEWEST_LOOKS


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

    @property
    def longest_watch(self) -> float:
        """How long a still picture is given to move."""
        return max(3.0, self.timeout / 4)

    async def watch(
        self, target: Target, size: tuple[int, int] = WIDE, *, enough: Enough = is_playing, until: float | None = None
    ) -> Visit:
        """With `until`, a moment on the monotonic clock, go on to the replay's end."""
        return await undisturbed(lambda: self._watch_once(target, size, enough, until))

    async def _watch_once(self, target: Target, size: tuple[int, int], enough: Enough, until: float | None) -> Visit:
        visit = Visit(width=size[0], height=size[1], ending=None if until is None else "unfinished")
        with noting_trouble(visit):
            async with (
                open_window(self.browser, target, size, self.timeout) as window,
                window.visit(target, visit) as tab,
            ):
                await self.wait_for_load(tab)
                await self._look_until(tab, enough, measure=size == NARROW)
                if until is not None and visit.drew and not (visit.broken or visit.network_changed):
                    await self._look_to_the_end(tab, until)
        return visit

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

    async def _look_to_the_end(self, tab: Tab, until: float) -> None:
        await tab.hurry()
        visit, samples, still = tab.visit, [], 0.0
        while time.monotonic() < until and not visit.first_posted("error"):
            samples.append(await tab.look())
            still = 0.0 if visit.shots[-1].changed else still + _CLOSE_LOOK_SECONDS
            looped = not visit.broken and (_slider_fell_back(samples) or _opening_came_again(samples))
            if looped or still >= self.longest_watch:
                visit.ending = "stopped" if still >= self.longest_watch else "looped"
                return
            await asyncio.sleep(_CLOSE_LOOK_SECONDS)
