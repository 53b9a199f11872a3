"""What an episode's model calls draw from the sidecar's buckets, and what they read, write and cost."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from coworld_author.analysis.model_timeline import Timeline
from coworld_author.evidence.model_calls import ModelCall, Route, Rule, Source
from coworld_author.manifest.model_settings import SYSTEM_ONE_FACTOR, ModelSettings

_REAL_LENGTH = (Source.SAMPLE, Source.ENDPOINT, Source.RECORDING)


@dataclass(frozen=True)
class Bucket:
    """It holds a minute's calls, and refills evenly."""

    caller: int | None
    seat: int | None
    is_system_one: bool
    limit: int
    per_minute: float
    dry_after: float
    """Seconds of play until a call is refused; infinite if the rate is within the limit."""
    refused: int
    """How many calls our own sidecar refused."""


def buckets_of(timeline: Timeline, settings: ModelSettings) -> list[Bucket]:
    """The one that is emptied first comes first, and then the fullest rate for its limit."""
    times: defaultdict[tuple[int | None, int | None, bool], list[float]] = defaultdict(list)
    for call in timeline.calls:
        times[_bucket(call)].append(timeline.clock(call.at))
    refused: defaultdict[tuple[int | None, int | None, bool], list[float]] = defaultdict(list)
    for call in timeline.attempts:
        if call.broke == Rule.RATE_LIMIT:
            refused[_bucket(call)].append(timeline.clock(call.at))
    record, seconds, buckets = timeline.episode.record, timeline.seconds, []
    began = timeline.clock(record.ended_at or 0) - timeline.seconds
    for key, moments in times.items():
        _, seat, is_system_one = key
        limit = settings.calls_per_minute * (len(record.seats) if seat is None else 1)
        limit *= SYSTEM_ONE_FACTOR if is_system_one else 1
        # A refusal takes no time, so from then on a caller goes faster than it means to.
        until = min(refused[key], default=math.inf)
        rate = 60 * sum(at <= until for at in moments) / max(1.0, min(seconds, until - began))
        dry_after = max(0.0, _first_refusal(sorted(moments), limit) - began)
        if dry_after == math.inf and rate > limit:
            dry_after = max(seconds, 60 * limit / (rate - limit))
        buckets.append(Bucket(*key, limit, rate, dry_after, len(refused[key])))
    return sorted(buckets, key=lambda bucket: (bucket.dry_after, -bucket.per_minute / bucket.limit))


def _bucket(call: ModelCall) -> tuple[int | None, int | None, bool]:
    return call.caller, call.seat, call.path == Route.SYSTEM_ONE


def _first_refusal(moments: Sequence[float], limit: int) -> float:
    left, since = float(limit), moments[0]
    for at in moments:
        left, since = min(limit, left + (at - since) * limit / 60) - 1, at
        if left < 0:
            return at
    return math.inf


@dataclass(frozen=True)
class Range:
    least: float
    most: float
    """Infinite when nothing bounds it."""


class Usage:
    """A reply that we made up says nothing of a real one's length, which only `max_tokens` bounds."""

    def __init__(self, calls: Sequence[ModelCall], scale: float = 1.0) -> None:
        self._calls, self._scale = calls, scale
        lengths = [call.output_tokens for call in calls if call.source in _REAL_LENGTH]
        self._usual = sum(lengths) / len(lengths) if lengths else None
        self.count = scale * len(calls)
        self.read = scale * sum(call.input_tokens for call in calls)
        written = list(map(self._written, calls))
        self.written = Range(scale * sum(each.least for each in written), scale * sum(each.most for each in written))

    def _written(self, call: ModelCall) -> Range:
        if call.source in _REAL_LENGTH or (call.source and call.path == Route.SYSTEM_ONE):
            return Range(call.output_tokens, call.output_tokens)
        if call.source is None and self._usual is not None:  # It got no reply here.
            return Range(self._usual, self._usual)
        return Range(0, call.max_tokens if call.max_tokens and 0 < call.max_tokens < 2**31 else math.inf)

    def unpriced(self, settings: ModelSettings) -> list[str]:
        return sorted({call.model for call in self._calls if settings.cost(call.model, 0, 0) is None})

    def cost(self, settings: ModelSettings) -> Range:
        """Of the calls whose model has a price."""
        least = most = 0.0
        for call in self._calls:
            written, each = self._written(call), settings.cost(call.model, 0, 1) or 0.0
            read = settings.cost(call.model, call.input_tokens, 0) or 0.0
            least += read + each * written.least
            most += read + (each * written.most if each else 0.0)
        return Range(self._scale * least, self._scale * most)
