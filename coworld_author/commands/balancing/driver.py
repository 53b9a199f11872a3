"""Hands out a study's episodes until each match has what it needs.

Timing decides only which match is served next. Each takes its rows in order and stops by them alone, so a study that
runs to its end has the same rows wherever it is played, and however often it is interrupted.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from coworld_author.analysis.balance.study import Study
from coworld_author.analysis.balance.tally import Tally
from coworld_author.commands.balancing.journal import Journal
from coworld_author.commands.balancing.stage import Played
from coworld_author.commands.balancing.venues import Venue
from coworld_author.harness.events import Events, Studied

_BATCH_SECONDS = 1.5
_LARGEST_BATCH = 2000
_FIRST_BATCH = 20
# How far a match may run ahead of the first episode that it still waits for.
_MOST_AHEAD = 20_000
_SUSPICION_WEIGHT = 4
_POLL_SECONDS = 0.1


class Stream:
    """One match's episodes. With a `quota` it plays that many, and otherwise until its questions are decided."""

    def __init__(self, tally: Tally, quota: int | None = None) -> None:
        self.tally, self.match, self._quota = tally, tally.match, quota
        self.issued = tally.episodes
        self._deal: list[Played] = []
        self._early: dict[int, Sequence[Played]] = {}
        self.seconds, self._last_batch = 0.0, (0, 0.0)
        self.is_done, self._nearest, self._distance, self.end = False, 1, 1.0, 0
        self._look()

    def _look(self) -> None:
        tally, per_deal = self.tally, self.match.per_deal
        if self._quota is None:
            wanted = tally.deals_wanted()
        else:
            wanted = [self._quota - tally.deals] if self._quota > tally.deals and not tally.is_hopeless else []
        self.is_done = not wanted and (self._quota is not None or tally.is_at_a_look)
        self._nearest = math.ceil(min(wanted, default=1)) * per_deal
        suspicion = tally.until_a_warning() or math.inf
        self._distance = 1 if self._quota else min(self._nearest, suspicion * per_deal / _SUSPICION_WEIGHT)
        self.end = tally.episodes + math.ceil(max(wanted, default=1)) * per_deal

    @property
    def wants_more(self) -> bool:
        """What is played past a decision is thrown away, so it keeps close to what it is known to need."""
        if self._quota is not None:
            return not self.is_done and self.issued < min(self.end, self.tally.episodes + _MOST_AHEAD)
        ahead = max(self.match.per_deal, self.tally.episodes // 8, min(self._nearest, _MOST_AHEAD))
        return not self.is_done and self.issued < self.tally.episodes + ahead

    def claim(self, running_seconds: float) -> tuple[float, int]:
        """The lowest is served first. Time goes mostly to what is near a decision, and above all a warning."""
        return (self.seconds + running_seconds) * self._distance**2, self.issued

    def next_batch(self) -> range:
        size = 1
        if self.match.headless:
            count, seconds = self._last_batch
            timely = count * max(1, min(8, _BATCH_SECONDS / seconds)) if 0 < seconds < 2 * _BATCH_SECONDS else count / 2
            useful = self.end - self.issued if self._quota else max(self._nearest, self.tally.episodes // 4)
            size = max(1, int(min(timely if count else _FIRST_BATCH, useful, _LARGEST_BATCH)))
        self.issued += size
        return range(self.issued - size, self.issued)

    def take(self, start: int, batch: Sequence[Played], seconds: float) -> list[Played]:
        """Return the episodes of the deals that this makes whole."""
        self.seconds, self._last_batch, self._early[start] = self.seconds + seconds, (len(batch), seconds), batch
        whole: list[Played] = []
        while not self.is_done and (due := self._early.pop(self.tally.episodes + len(self._deal), None)):
            for played in due:
                self._deal.append(played)
                if self.tally.add(played.row):
                    whole += self._deal
                    self._deal = []
                    if self.tally.is_at_a_look or self.tally.deals == self._quota:
                        self._look()
                    if self.is_done:
                        break
        return whole


@dataclass(frozen=True)
class _Batch:
    stream: Stream
    start: int
    began: float


async def play_study(
    study: Study, streams: Sequence[Stream], venue: Venue, journal: Journal, events: Events, deadline: float
) -> None:
    in_play: dict[asyncio.Task[list[Played]], _Batch] = {}
    try:
        while not all(stream.is_done for stream in streams) and (left := deadline - time.monotonic()) > 0:
            while (stream := _next(streams, in_play)) and await venue.has_room(len(in_play), stream.match):
                indices = stream.next_batch()
                task = asyncio.create_task(venue.play(stream.match, indices))
                in_play[task] = _Batch(stream, indices.start, time.monotonic())
            if in_play:
                await asyncio.wait(in_play, timeout=min(left, _POLL_SECONDS), return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(_POLL_SECONDS)
            for task, batch in list(in_play.items()):
                if task.done():
                    del in_play[task]
                    if not batch.stream.is_done:
                        journal.add(
                            study, batch.stream.take(batch.start, task.result(), time.monotonic() - batch.began)
                        )
                    elif not task.cancelled():
                        task.exception()  # Nothing is wanted of it any more.
                elif batch.stream.is_done and not task.cancelling():
                    task.cancel()
            events.emit(_progress(study, streams))
    finally:
        for task in in_play:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*in_play, return_exceptions=True)


def _next(streams: Sequence[Stream], in_play: dict[asyncio.Task[list[Played]], _Batch]) -> Stream | None:
    def claim(stream: Stream) -> tuple[float, int]:
        # A batch that has only just begun counts too, or one match would be given every free place at once.
        return stream.claim(
            sum(1 + time.monotonic() - each.began for each in in_play.values() if each.stream is stream)
        )

    return min((stream for stream in streams if stream.wants_more), key=claim, default=None)


def _progress(study: Study, streams: Sequence[Stream]) -> Studied:
    unfinished = [stream for stream in streams if not stream.is_done]
    more = sum(max(0, stream.end - stream.tally.episodes) for stream in unfinished)
    return Studied(study.episodes, study.episodes + more, [stream.match.name for stream in unfinished])
