"""Tells, from the states that a viewer goes through, when its replay has ended and whether it started again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

# Fewer different texts may be no more than "Red to move" and "Blue to move".
_TELLING_TEXTS = 8
_OPENING_TEXTS = 30
_TEXTS_TO_RECUR = 3
_LAST_PICTURES = 3
_EVEN_LAPS = 3
_STILL_MS = 60_000
_STILL_BESIDE_MOTION_MS = 180_000
_TIMES_THE_LONGEST_PAUSE = 30
# A viewer that counts frames, or caps the time between two, gains nothing from a leap of its clock.
_STILL_FRAMES = 600


@dataclass(frozen=True)
class State:
    """`text` and `picture` are hashes. Pixels are read only while the text says little."""

    at: float
    frames: int = 0
    text: int = 0
    picture: int | None = None
    sliders: Sequence[Sequence[float]] = ()
    """Each one's value, least and most."""
    counters: Sequence[Sequence[int]] = ()
    """The two numbers of each "3 / 20"."""
    rushed: bool = False
    """The text changed in two frames running, and they were far enough apart to miss one between."""

    @property
    def gauges(self) -> dict[tuple[str, int, float], float]:
        """How far each slider and counter is from its end, by its place and its length."""
        sliders = {("slider", n, most - least): most - value for n, (value, least, most) in enumerate(self.sliders)}
        return sliders | {("counter", n, total): total - count for n, (count, total) in enumerate(self.counters)}


@dataclass(frozen=True)
class End:
    how: Literal["looped", "stopped"]
    last: Sequence[State]
    """The last few texts, the very last one last."""
    is_exact: bool
    """Whether that is the replay's last picture, and not one that it froze on or that came just before."""


class Laps:
    def __init__(self) -> None:
        self._texts: list[State] = []
        self._rank: dict[int, int] = {}
        self._seen: set[tuple[int, int | None]] = set()
        self._latest = self._new_text = self._new_picture = State(0)
        self._left: dict[tuple[str, int, float], float] = {}
        self._rises: dict[tuple[str, int, float], int] = {}
        self._full_at: int | None = None
        self._longest_pause = 0.0
        self._returns: list[int] = []

    @property
    def distinct(self) -> int:
        return max(len(self._rank), len({picture for _, picture in self._seen} - {None}))

    @property
    def changed_at(self) -> float:
        return self._latest.at

    @property
    def text_changed_at(self) -> float:
        return self._texts[-1].at if self._texts else 0.0

    @property
    def progress(self) -> float:
        """How far the longest slider or counter has come, from 0 to 1."""
        moving = [gauge for gauge, rises in self._rises.items() if rises >= 2 and gauge[2] > 0]
        longest = max(moving, key=lambda gauge: gauge[2], default=None)
        return min(1.0, max(0.0, 1 - self._left[longest] / longest[2])) if longest else 0.0

    def add(self, state: State) -> None:
        self._latest = state
        if (state.text, state.picture) not in self._seen:
            self._seen.add((state.text, state.picture))
            self._new_picture = state
        if self._texts and state.text == self._texts[-1].text:
            return
        if self._texts:
            self._longest_pause = max(self._longest_pause, state.at - self._texts[-1].at)
        if state.text not in self._rank:
            self._rank[state.text], self._new_text = len(self._rank), state
        for gauge, left in state.gauges.items():
            step = self._left.get(gauge, left) - left
            self._left[gauge] = left
            self._rises[gauge] = self._rises.get(gauge, 0) + (step > 0)
            # It may count from 0 and stop one short, or have been drawn too seldom to show its last step.
            if step > 0 and self._rises[gauge] >= min(2, gauge[2] - 1) and left <= step:
                self._full_at = len(self._texts)
        self._texts.append(state)
        start = len(self._texts) - _TEXTS_TO_RECUR
        if start - max(self._returns, default=0) >= 2 * _TELLING_TEXTS and self._opening_recurs(start):
            before, first = (self._rank[each.text] for each in self._texts[start - 1 : start + 1])
            if first < _TELLING_TEXTS and before >= 2 * _TELLING_TEXTS:
                self._returns.append(start)

    def end(self, now: float, frames: int) -> End | None:
        if not self._texts:
            return None
        if (lap := self._lap_by_gauge() or self._lap_by_period() or self._lap_by_repetition(now, frames)) is not None:
            last = self._texts[:lap][-_LAST_PICTURES:]
            # That may have been a later lap.
            firsts = [next(first for first in self._texts if first.text == state.text) for state in last]
            is_exact = not self._texts[lap].rushed or self._has_run_out(self._texts[lap - 1])
            return End("looped", firsts, is_exact and not self._goes_on(lap))
        if self._has_stopped(now, frames):
            return End("stopped", self._texts[-_LAST_PICTURES:], self._is_full or not self._is_partway)
        return None

    def _has_run_out(self, state: State) -> bool:
        return any(left == 0 and self._rises[gauge] >= 2 for gauge, left in state.gauges.items())

    @property
    def _is_full(self) -> bool:
        return self._full_at is not None and self._full_at >= len(self._texts) - _LAST_PICTURES

    @property
    def _is_partway(self) -> bool:
        return any(rises >= 2 and self._left[gauge] > 1 for gauge, rises in self._rises.items())

    def _lap_by_gauge(self) -> int | None:
        """A gauge ran to its end, and the opening came again. A gauge alone may be that of one round."""
        if self._full_at is None:
            return None
        for start in range(self._full_at + 1, len(self._texts)):
            if self._opening_recurs(start) or self._slider_fell_back(start):
                return start
        # A short replay may have run to its end again since.
        return next((start for start in range(1, self._full_at) if self._is_lap(start)), None)

    def _is_lap(self, start: int) -> bool:
        later = {state.text for state in self._texts[start:]} - {state.text for state in self._texts[:start]}
        has_fallen = self._rank[self._texts[start].text] < self._rank[self._texts[start - 1].text]
        return not later and has_fallen and not self._goes_on(start)

    def _goes_on(self, start: int) -> bool:
        """A gauge rose and none fell. A later lap may draw frames that the first passed over, so order is no guide."""
        before, after = self._texts[start - 1].gauges, self._texts[start].gauges
        steps = [before[gauge] - after[gauge] for gauge in before.keys() & after.keys() if self._rises[gauge] >= 2]
        return any(steps) and min(steps) >= 0

    def _opening_recurs(self, start: int) -> bool:
        opening = min(_OPENING_TEXTS, len(self._rank) // 2 + 1)
        ranks = [self._rank[state.text] for state in self._texts[start - 1 : start + _TEXTS_TO_RECUR]]
        before, again = ranks[0], ranks[1:]
        if len(again) < _TEXTS_TO_RECUR or again[0] >= min(opening, before) or self._goes_on(start):
            return False
        return all(one < other <= before for one, other in pairwise(again))

    def _slider_fell_back(self, start: int) -> bool:
        """For a viewer whose text never repeats, because it shows the time or its frame rate."""
        moving = [gauge for gauge, rises in self._rises.items() if gauge[0] == "slider" and rises >= 2]
        if len(moving) != 1:
            return False
        [gauge] = moving
        before, after = (state.gauges.get(gauge) for state in self._texts[start - 1 : start + 1])
        return before is not None and after is not None and after - before > gauge[2] / 2

    def _lap_by_period(self) -> int | None:
        """The opening comes back at even intervals, though each lap shows something new, such as a random flicker."""
        times = [self._texts[start].at for start in self._returns[-_EVEN_LAPS - 1 :]]
        periods = [later - earlier for earlier, later in pairwise(times)]
        if len(periods) < _EVEN_LAPS or max(periods) > 1.2 * min(periods) or sum(periods) < _STILL_MS:
            return None
        return self._returns[0]

    def _lap_by_repetition(self, now: float, frames: int) -> int | None:
        """It keeps changing, and for longer than a lap it has shown nothing new."""
        by_text = len(self._rank) >= _TELLING_TEXTS
        news, latest = (self._new_text, self._texts[-1]) if by_text else (self._new_picture, self._latest)
        if latest.at - news.at < max(_STILL_MS, news.at) or not _waited(news, now, frames, _STILL_MS):
            return None
        if len(self._rank) >= _TEXTS_TO_RECUR and now - self.text_changed_at > 2 * self._longest_pause + _STILL_MS / 2:
            return None  # Only an idle animation goes round.
        ranks = [self._rank[state.text] for state in self._texts]
        falls = {start: ranks[start - 1] - ranks[start] for start in range(1, len(ranks)) if not self._goes_on(start)}
        # The deepest fall is the one from the end to the opening.
        return max(falls, key=falls.__getitem__, default=0)

    def _has_stopped(self, now: float, frames: int) -> bool:
        if _waited(self._latest, now, frames, _STILL_MS):
            return True
        # Water still ripples on the last picture.
        if self._is_full:
            return _waited(self._texts[-1], now, frames, _STILL_MS)
        wait = max(_STILL_BESIDE_MOTION_MS, _TIMES_THE_LONGEST_PAUSE * self._longest_pause)
        has_told_all = len(self._rank) >= 2 * _TELLING_TEXTS and not self._is_partway
        return has_told_all and _waited(self._texts[-1], now, frames, wait)


def _waited(since: State, now: float, frames: int, ms: float) -> bool:
    drawn = frames - since.frames
    animates = drawn * 1000 > now - since.at
    return now - since.at >= ms and (drawn >= _STILL_FRAMES or not animates)
