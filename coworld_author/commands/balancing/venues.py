"""Where a study's batches are played, and how many at a time."""

import time
from collections.abc import Sequence
from typing import Protocol

import psutil

from coworld_author.commands.balancing.stage import Played, Stage
from coworld_author.commands.preparation import wants_a_gpu
from coworld_author.evidence.study import Match
from coworld_author.harness.scenario import core_count

_WAITING_PER_CORE = 8
_BUSY_PERCENT = 80
_SAMPLING_SECONDS = 0.3


class Venue(Protocol):
    async def has_room(self, in_play: int, match: Match) -> bool:
        """For one more batch of this match, beside so many others."""

    async def play(self, match: Match, indices: Sequence[int]) -> list[Played]: ...


class ThisMachine:
    def __init__(self, stage: Stage, jobs: int | None) -> None:
        self.play, self._jobs = stage.play, jobs or (1 if wants_a_gpu(stage.context.manifest) else None)
        self._sampled_at = time.monotonic()
        psutil.cpu_percent()

    async def has_room(self, in_play: int, match: Match) -> bool:
        """A starved player misses deadlines. So past one episode a core, another starts only while cores are idle."""
        if self._jobs or match.headless or in_play < core_count():
            return in_play < (self._jobs or core_count())
        if in_play >= _WAITING_PER_CORE * core_count() or time.monotonic() - self._sampled_at < _SAMPLING_SECONDS:
            return False
        self._sampled_at = time.monotonic()
        return psutil.cpu_percent() < _BUSY_PERCENT
