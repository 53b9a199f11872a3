"""Sets an episode's model calls on the clock that they would have with replies of the stated latency."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median

from coworld_author.analysis.pace import playing_time
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, Sender, seat_frames
from coworld_author.evidence.model_calls import ModelCall, Rule, Source, calls_of
from coworld_author.evidence.model_pace import ModelPace

_LIMITS = (Rule.RATE_LIMIT, Rule.SPEND_LIMIT)
_MADE_UP = (Source.PLAIN, Source.SCHEMA, Source.SAMPLE)
_RETRY_SECONDS = 0.5
_MOST_RETRIES = 4
_RECENT_CALLS = 64
_START_UP_SECONDS = 0.5
# A shorter rest may be this machine's load.
_SHORTEST_BEAT = 0.3


def any_between(times: Sequence[float], start: float, end: float) -> bool:
    return bisect_right(times, start) < bisect_left(times, end)


@dataclass
class Wave:
    """Calls that were under way together, and that the game waited for."""

    start: float
    end: float
    hosted_seconds: float
    """0 for calls that a real model's reply would have spared."""


class Timeline:
    """`deadline` is the longest that the game waits for a seat's move."""

    def __init__(self, episode: Episode, pace: ModelPace, latency: float, deadline: float = math.inf) -> None:
        self.episode, self.pace, self.latency, self._deadline = episode, pace, latency, deadline
        slots = range(len(episode.record.seats))
        self._told = {slot: self._times(seat_frames(slot), "game") for slot in slots}
        self.acted = {slot: self._times(seat_frames(slot), "seat") for slot in slots}
        self.shown = sorted(self._times(GLOBAL_FRAMES, "game") + [at for times in self._told.values() for at in times])
        """When the game sent a frame to anyone."""
        self.attempts = [call for call in calls_of(episode) if call.broke is None or call.broke in _LIMITS]
        repeats = self._repeats()
        self.retries = sum(earlier.status == 200 for earlier in repeats.values())
        """How many calls asked again after a reply that no real model wrote."""
        self.calls = list(self._thinned(call for call in self.attempts if id(call) not in repeats))
        """Those that would be made hosted."""
        self.hangs_up_after = self._hangs_up_after()
        """For each caller that hangs up before a reply comes, after how long."""
        self.waves = self._waves()
        self._ends = [-math.inf, *(wave.end for wave in self.waves)]
        self._added = [0.0, *accumulate(self._delays())]

    def _times(self, stream: str, sender: Sender) -> list[float]:
        return [frame.at for frame in self.episode.frames(stream) if frame.sender == sender]

    def is_waited_for(self, caller: int | None) -> bool:
        return self.pace.outlasted or caller in self.pace.waited_for

    def clock(self, at: float) -> float:
        return at + self._added[bisect_right(self._ends, at) - 1]

    @property
    def seconds(self) -> float:
        """How long the part that was played would take."""
        return max(0.0, playing_time(self.episode) + self._added[-1])

    def _repeats(self) -> dict[int, ModelCall]:
        """Each call that puts an earlier one's question again, by its `id`, with that earlier call."""
        found: dict[int, ModelCall] = {}
        chains: defaultdict[tuple[int | None, int | None], list[list[ModelCall]]] = defaultdict(list)
        for call in self.attempts:
            earlier = chains[call.caller, call.seat]
            if chain := next((each for each in earlier[-_RECENT_CALLS:] if self._asks_again(each[-1], call)), None):
                chain.append(call)
            else:
                earlier.append([call])
        for chain in (chain for each in chains.values() for chain in each):
            # A longer run of answered calls is a conversation.
            is_talk = sum(call.status == 200 for call in chain) > _MOST_RETRIES + 1
            for before, call in pairwise(chain):
                if before.status != 200 or not is_talk:
                    found[id(call)] = before
        return found

    def _asks_again(self, before: ModelCall, call: ModelCall) -> bool:
        if call.at < before.ended_at or not call.prompt.startswith(before.prompt):
            return False
        if before.broke == Rule.RATE_LIMIT:
            return True
        if before.source not in _MADE_UP:
            return False
        if call.caller is None:
            return not any_between(self.shown, before.ended_at, call.at)
        is_prompt = call.at - before.ended_at < _RETRY_SECONDS
        return is_prompt and not any_between(self.acted.get(call.caller, ()), before.ended_at, call.at)

    def _thinned(self, calls: Iterable[ModelCall]) -> Iterable[ModelCall]:
        """A background caller that makes one call at a time makes fewer when replies take longer than they did here."""
        last: dict[tuple[int | None, int | None], tuple[ModelCall, float]] = {}
        for call in calls:
            before, free_at = last.get((call.caller, call.seat), (call, -math.inf))
            would_be_busy = self.latency > self.pace.held_seconds and before.ended_at <= call.at < free_at
            if self.is_waited_for(call.caller) or not would_be_busy:
                free_at = call.at + self.latency
                yield call
            last[call.caller, call.seat] = call, free_at

    def _hangs_up_after(self) -> dict[int | None, float]:
        last_moment = (self.episode.record.ended_at or math.inf) - _START_UP_SECONDS
        given_up, answered = defaultdict(list), set()
        for call in self.attempts:
            if call.status is None and call.ended_at < last_moment:
                given_up[call.caller].append(call.seconds)
            elif call.status == 200 and call.seconds >= self.pace.held_seconds:
                answered.add(call.caller)
        return {caller: median(seconds) for caller, seconds in given_up.items() if caller not in answered}

    def wait_for(self, caller: int | None) -> float:
        deadline = math.inf if caller is None else self._deadline
        return min(self.latency, deadline, self.hangs_up_after.get(caller, math.inf))

    def _asked_at(self, call: ModelCall, free_since: float) -> float:
        """Seats that are asked together call together, however late a busy machine lets one of them start."""
        told = [] if call.caller is None else self._told.get(call.caller, [])
        index = bisect_right(told, call.at)
        asked_at = told[index - 1] if index else -math.inf
        return asked_at if asked_at > max(free_since, call.at - _START_UP_SECONDS) else call.at

    def _waves(self) -> list[Wave]:
        kept, free_since, spans = set(map(id, self.calls)), dict[int | None, float](), []
        for call in self.attempts:
            if self.is_waited_for(call.caller) and call.broke is None:
                start = self._asked_at(call, free_since.get(call.caller, 0.0))
                spans.append(Wave(start, call.ended_at, self.wait_for(call.caller) if id(call) in kept else 0.0))
                free_since[call.caller] = call.ended_at
        waves: list[Wave] = []
        first_reply = -math.inf
        for span in sorted(spans, key=lambda span: span.start):
            if span.start < first_reply:
                first_reply, wave = min(first_reply, span.end), waves[-1]
                wave.end, wave.hosted_seconds = max(wave.end, span.end), max(wave.hosted_seconds, span.hosted_seconds)
            else:
                # What overlaps the last wave has been counted there.
                start = max(span.start, waves[-1].end) if waves else span.start
                first_reply = span.end
                waves.append(Wave(start, max(start, span.end), span.hosted_seconds))
        return waves

    def _delays(self) -> Iterator[float]:
        """What each wave adds. A game that rests longer after a quick reply keeps a beat, with time to spare."""
        rests = [following.start - wave.end for wave, following in pairwise(self.waves)]
        held = 0.9 * min([self.pace.held_seconds, *self.hangs_up_after.values()])
        after_slow = (rest for wave, rest in zip(self.waves, rests, strict=False) if wave.end - wave.start >= held)
        usual, behind = max(after_slow, default=math.inf), 0.0
        for wave, rest in zip(self.waves, [*rests, 0.0], strict=False):
            longer = wave.hosted_seconds - (wave.end - wave.start)
            behind += longer
            if rest - usual > _SHORTEST_BEAT:
                longer, behind = longer - min(max(0.0, behind), rest - usual), 0.0
            yield longer

    def blocks_its_move(self, slot: int) -> bool:
        """Whether a player acts once each call is over and never meanwhile, unlike one that plans in the background."""
        held = [call for call in self.calls if call.caller == slot and call.broke is None]
        acted = self.acted.get(slot, [])
        meanwhile = sum(
            any_between(acted, call.at + call.seconds / 3, call.ended_at - call.seconds / 5) for call in held
        )
        after = sum(
            any_between(acted, call.ended_at - call.seconds / 5, call.ended_at + _RETRY_SECONDS) for call in held
        )
        return after >= 2 and after > len(held) / 2 and meanwhile <= len(held) / 4
