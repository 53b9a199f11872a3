"""Runs a viewer's clock fast until its replay has ended, and checks at real speed whatever went wrong on the way."""

import asyncio
import contextlib
import re
import time
from dataclasses import dataclass
from typing import Any, Literal

from coworld_author.browser.laps import End, Laps, State
from coworld_author.browser.tab import Tab
from coworld_author.evidence.browser import Fault, Playthrough, Visit

_FOR_EVER = 1e15
_STRETCH_MS = 500
_DISPLAY_GAP_MS = 1000 / 60
_PACED_GAP_MS = 120
_RUN_UP_MS = 3_000
# A page that hangs does not say when, only that it was within one stretch of its clock.
_LONGEST_STRETCH_MS = 20_000
_MOST_EARLIER_LINES = 400
_SHORTEST_REST_SECONDS = 2.0
_COSTLY_SECONDS = 10.0
_RELOAD_SECONDS = 0.1
# The engine raises these. A watchdog that misses its worker or its socket raises an error of its own.
_ENGINE_ERROR = re.compile(r"(Type|Reference|Range|Runtime|Syntax|IndexSize)Error\b")


@dataclass(frozen=True)
class Allowance:
    seconds: float
    latest: float
    """On the monotonic clock, however long it has to wait for a core."""
    cores: asyncio.Semaphore
    """Costly viewers take turns, so that the first is seen to its end where all at once would get halfway."""


@dataclass
class _Run:
    """One page, as its clock is driven. Times are milliseconds on that clock."""

    tab: Tab
    allowance: Allowance
    now: float = 0.0
    frames: int = 0
    company: str | None = None
    blind: bool = False
    fault: dict[str, Any] | None = None
    markup: Literal["text", "element"] | None = None
    shows_model_text: bool = False
    overflow: int = 0

    def __post_init__(self) -> None:
        self.laps = Laps()
        self._began, self._has_core, self._is_halfway = time.monotonic(), False, False

    @property
    def has_time(self) -> bool:
        """A busy machine should not cost a replay its last stretch, so one that is halfway gets as long again."""
        self._is_halfway |= self.laps.progress >= 0.5
        seconds = self.allowance.seconds * (2 if self._is_halfway else 1)
        return time.monotonic() < min(self._began + seconds, self.allowance.latest)

    async def take_turns_if_costly(self, holding: contextlib.AsyncExitStack) -> None:
        if self._has_core or self.company or time.monotonic() - self._began < _COSTLY_SECONDS:
            return
        await self.stretch()
        asked_at, self._has_core = time.monotonic(), True
        await holding.enter_async_context(self.allowance.cores)
        self._began += time.monotonic() - asked_at

    async def stretch(self, leaps_until: float = 0.0, frame_gap: float = _PACED_GAP_MS) -> None:
        if not (seen := await self.tab.ask(f"trail.stretch({_STRETCH_MS}, {leaps_until}, {frame_gap})")):
            # The page is between two documents. Asking again at once would keep the episodes' relays from running.
            await asyncio.sleep(_RELOAD_SECONDS)
            return
        self.now, self.frames, self.company = seen["now"], seen["frames"], seen["company"]
        self.blind, self.fault = seen["blind"], seen["fault"]
        self.markup = self.markup if self.markup == "element" else seen["markup"] or self.markup
        self.shows_model_text |= seen["showsModelText"]
        self.overflow = max(self.overflow, seen["overflow"])
        for state in seen["states"]:
            self.laps.add(State(**state))


async def play_through(tab: Tab, allowance: Allowance, longest_rest: float) -> None:
    """Fill in the visit's `playthrough` and `ending`."""
    visit, aside, run = tab.visit, Visit(), _Run(tab, allowance)
    seen = visit.playthrough = Playthrough()
    end: End | None = None
    with tab.noting_apart(aside):
        end = await _run_to_the_end(run, seen, longest_rest)
        if end and end.how == "looped" and visit.raised_at is not None:
            # An error of the first seconds came from loading, or from a frame. Only a frame's comes again.
            again_by = run.now + 1000 * visit.raised_at + _RUN_UP_MS
            while run.now < again_by and not run.fault and run.has_time:
                await run.stretch(again_by)
        if run.fault:
            await tab.glance()
        elif end:
            await _read_the_end(tab, end, seen)
    seen.keeps_real_time |= run.company == "streaming"
    seen.has_company, seen.markup = run.company is not None, run.markup
    seen.shows_model_text, seen.overflow = run.shows_model_text, run.overflow
    seen.states, seen.fault = run.laps.distinct, _fault_of(run, aside, visit)
    seen.seconds = round((end.last[-1].at if end and end.last else run.now) / 1000, 1)
    if end and not seen.fault:
        visit.ending = end.how


async def _run_to_the_end(run: _Run, seen: Playthrough, longest_rest: float) -> End | None:
    async with contextlib.AsyncExitStack() as holding:
        while not run.fault and run.has_time:
            before = run.now
            await run.stretch(0 if seen.keeps_real_time else _FOR_EVER)
            if run.now < before:
                run.now = before  # Some viewers start again by loading the page afresh.
                return End("looped", [], is_exact=False)
            end = run.laps.end(run.now, run.frames)
            if end and (end.how == "looped" or await _stays_still(run, longest_rest)):
                return end
            if end:
                seen.keeps_real_time = True
            elif run.now - run.laps.changed_at > 1000 * longest_rest and not run.blind:
                seen.keeps_real_time = False  # It may have come to its end, which a leap shows sooner.
            if not seen.keeps_real_time:
                await run.take_turns_if_costly(holding)
    return None


async def _stays_still(run: _Run, longest_rest: float) -> bool:
    """At real speed too. What a worker, a socket or a video moves does not follow the page's clock."""
    laps, tab = run.laps, run.tab
    had_motion = run.now - laps.changed_at < 5_000
    began, shots = run.now, len(tab.visit.shots)
    may_be_waiting = run.company or run.blind or tab.downloading
    rest = longest_rest if may_be_waiting else max(_SHORTEST_REST_SECONDS, longest_rest / 5)
    for _ in range(round(1000 * rest / _STRETCH_MS)):
        await run.stretch()
        if run.blind:
            await tab.look()
        moved = laps.changed_at > began or any(shot.changed for shot in tab.visit.shots[shots + 1 :])
        if run.fault or laps.text_changed_at > began or (moved and not had_motion):
            return False
    return True


async def _read_the_end(tab: Tab, end: End, seen: Playthrough) -> None:
    if not end.last or not (words := await tab.ask(f"trail.words({[state.text for state in end.last]})")):
        return
    if end.is_exact and None not in words["pictures"]:
        seen.last_pictures = [list(map(tab.redacted, lines)) for lines in words["pictures"]]
    earlier = [line for line, at in words["lines"] if at < end.last[0].at]
    half = _MOST_EARLIER_LINES // 2
    seen.earlier_lines = list(map(tab.redacted, earlier[:half] + earlier[half:][-half:]))


def _fault_of(run: _Run, aside: Visit, visit: Visit) -> Fault | None:
    if aside.hung:
        return Fault(kind="hung", at=round(run.now / 1000, 1))
    if not run.fault:
        return None
    at, message = round(max(run.fault["since"], run.fault["at"] - _RUN_UP_MS) / 1000, 1), run.fault["message"]
    message = run.tab.redacted(message)
    raised = [*aside.errors, *visit.errors]
    if stack := next((error for error in raised if message and message[:40] in error), None):
        return Fault(kind="raised", message=stack.partition("\n")[0], stack=stack, at=at)
    if posted := aside.first_posted("error"):
        return Fault(kind="posted", message=posted.message, stack="\n".join(aside.console), at=at)
    stack = aside.errors[0] if aside.errors else message
    return Fault(kind="raised", message=stack.partition("\n")[0], stack=stack, at=at)


async def repeat_fault(tab: Tab, seen: Playthrough, allowance: Allowance) -> bool:
    """On a page just loaded, pass the fault's moment at real speed. Return False if it must be tried again.

    The clock leaps to a few seconds before it, unless the leaps themselves could part the page from its worker or
    its socket.
    """
    fault, aside, run = seen.fault, Visit(), _Run(tab, allowance)
    assert fault
    may_leap = not seen.keeps_real_time and (not seen.has_company or _ENGINE_ERROR.match(fault.message))
    leaps_until = 1000 * fault.at - _RUN_UP_MS if may_leap else 0
    passed_at = 1000 * fault.at + (_LONGEST_STRETCH_MS if fault.kind == "hung" else 0) + 3 * _RUN_UP_MS
    if not may_leap and fault.at > allowance.seconds:
        return True
    was_leaping = False
    with tab.noting_apart(aside):
        while not run.fault and run.now < passed_at and run.has_time:
            was_leaping = run.now < leaps_until
            await run.stretch(leaps_until, _DISPLAY_GAP_MS)
        await tab.glance()
    again = _fault_of(run, aside, tab.visit)
    if run.fault:
        # An error that comes straight after the leap, before it is due, may be the leap's own doing.
        is_early = leaps_until > 0 and run.fault["at"] < leaps_until + _RUN_UP_MS / 2
        was_leaping = run.fault["leapt"] or (is_early and not _ENGINE_ERROR.match(fault.message))
    if again and was_leaping:
        earliest = run.fault["since"] / 1000 if run.fault else again.at
        fault.at = max(0.0, round(min(fault.at, earliest) - _RUN_UP_MS / 1000, 1))
        return False
    if again and not aside.network_changed:
        seen.fault = again.model_copy(update={"control": "repeated"})
    elif run.now >= passed_at:
        fault.control = "did-not-repeat"
    return not aside.network_changed
