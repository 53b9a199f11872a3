"""Plays scenarios side by side within a budget, and plays again whatever this machine may have spoiled."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from coworld_author.evidence.episode import RECORD, Episode
from coworld_author.evidence.folder import Evidence, Unplayed
from coworld_author.evidence.output import OutputFolder, write_record
from coworld_author.evidence.terms import INTERRUPTED, Capability, Ending, Kind
from coworld_author.harness.events import Began, Ended, Events, Planned
from coworld_author.harness.runner import EpisodeRun
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile

OUT_OF_BUDGET = "It did not fit the time budget; raise --budget-seconds."

_HEAD_START_SECONDS = 1.0
_SPARE_SECONDS = 5


@dataclass(frozen=True)
class Batch:
    leaders: Sequence[Scenario]
    """Played first. If none of them finishes, the others would only fail in the same way."""
    followers: Sequence[Scenario] = ()
    hopeless: str = ""
    """Why the followers were not played, in that case."""
    overlap: bool = False
    """Whether followers may start as soon as the leaders are under way."""


@dataclass(frozen=True)
class SoFar:
    """All that a rule for retries may look at."""

    attempts: Sequence[Episode]
    scenarios: Mapping[str, Scenario]
    """Those that may be played again, as they were last played."""
    capabilities: frozenset[Capability]
    time_left: float
    profile: GameProfile
    relay_reached: bool = False
    """Whether any player has reached the relay, in an attempt that was discarded too."""
    manifest: Manifest | None = None

    @property
    def episodes(self) -> list[Episode]:
        standing = {episode.name: episode for episode in self.attempts if not episode.record.superseded}
        return [standing[name] for name in self.scenarios if name in standing]

    def fits(self, *episodes: Episode) -> bool:
        """Whether the budget has room to play these again."""
        return self.time_left >= sum(episode.record.seconds for episode in episodes) + _SPARE_SECONDS


@dataclass(frozen=True)
class Retry:
    scenarios: tuple[Scenario, ...]
    """One with a new name is added to the run."""
    message: str
    side_by_side: bool = False
    without: Capability | None = None
    """What the run has found not to work on this machine."""
    is_control: bool = False
    """The first attempt stands unless this one finishes."""


class Scheduler:
    def __init__(
        self,
        context: RunContext,
        output: OutputFolder,
        evidence: Evidence,
        events: Events,
        jobs: int,
        next_retry: Callable[[SoFar], Retry | None],
    ) -> None:
        self._context, self._output, self._evidence, self._events = context, output, evidence, events
        self._jobs, self._next_retry = asyncio.Semaphore(jobs), next_retry
        self._scenarios: dict[str, Scenario] = {}
        self._added: list[Scenario] = []
        self._running: dict[str, EpisodeRun] = {}
        self._relay_reached = False

    async def play(self, batch: Batch) -> None:
        """Scenarios that never began are recorded as unplayed, and a fault of the machine is the run's obstacle."""
        everything, reason = [*batch.leaders, *batch.followers], OUT_OF_BUDGET
        self._events.emit(Planned(len(everything)))
        try:
            await self._lead(batch)
            await self._retry(batch.leaders)
            if self._any_finished(batch.leaders):
                await self._side_by_side([each for each in batch.followers if not self._episode(each.name)])
                await self._retry(everything)
            elif batch.followers and any(self._episode(leader.name) for leader in batch.leaders):
                reason = batch.hopeless
        except asyncio.CancelledError:
            reason = INTERRUPTED
            raise
        finally:
            run = self._evidence.run
            run.unplayed += [
                Unplayed(name=scenario.name, kinds=list(scenario.kinds), reason=run.obstacle or reason)
                for scenario in (*everything, *self._added)
                if not self._episode(scenario.name)
            ]

    def _episode(self, name: str) -> Episode | None:
        return next((episode for episode in self._evidence.episodes if episode.name == name), None)

    def _any_finished(self, scenarios: Iterable[Scenario]) -> bool:
        names = {scenario.name for scenario in scenarios}
        return any(e.name in names and e.record.ending == Ending.FINISHED for e in self._evidence.episodes)

    async def _lead(self, batch: Batch) -> None:
        tasks = [leading := asyncio.create_task(self._side_by_side(batch.leaders))]
        try:
            while batch.overlap and not leading.done() and not self._is_under_way():
                await asyncio.wait([leading], timeout=0.1)
            if batch.overlap and not leading.done():
                tasks.append(asyncio.create_task(self._side_by_side(batch.followers)))
            await asyncio.shield(leading)
            if self._any_finished(batch.leaders):
                await asyncio.shield(tasks[-1])
        finally:
            await _cancel(tasks)
        for episode in self._evidence.episodes:
            if episode.record.ending == Ending.INTERRUPTED:
                self._evidence.attempts.remove(episode)
                self._output.discard_episode(episode.name)

    def _is_under_way(self) -> bool:
        return any(run.seconds_in_play > _HEAD_START_SECONDS for run in self._running.values())

    async def _side_by_side(self, scenarios: Sequence[Scenario]) -> None:
        self._scenarios |= {scenario.name: scenario for scenario in scenarios}
        tasks = [asyncio.create_task(self._play(scenario)) for scenario in scenarios]
        try:
            await asyncio.gather(*tasks)
        finally:
            await _cancel(tasks)

    async def _play(self, scenario: Scenario) -> None:
        async with self._jobs:
            if self._context.time_left <= 0 or self._evidence.run.obstacle:
                return
            run = EpisodeRun(scenario, self._context, self._output.episode_folder(scenario.name))
            self._running[scenario.name] = run
            if len(self._running) > 1:
                for each in self._running.values():
                    each.record.crowded = True
            try:
                await run.play(lambda: self._events.emit(Began(scenario)))
            finally:
                del self._running[scenario.name]
                if run.record.began:
                    self._keep(run.episode)

    def _keep(self, episode: Episode) -> None:
        record, context, run = episode.record, self._context, self._evidence.run
        self._evidence.attempts.append(episode)
        self._events.emit(Ended(episode))
        if record.ending == Ending.MACHINE_FAULT:
            run.obstacle = run.obstacle or record.detail
        if record.ending == Ending.FINISHED and Kind.ORDINARY in record.kinds:
            context.usual_frames = max((seat.traffic.received for seat in record.seats if seat.traffic), default=0)
            context.usual_seconds = (record.ended_at or 0) - (record.seated_at or 0)
        self._relay_reached |= any(seat.program and seat.traffic and seat.traffic.reached for seat in record.seats)

    async def _retry(self, scenarios: Sequence[Scenario]) -> None:
        context, evidence = self._context, self._evidence
        while not evidence.run.obstacle:
            played = {scenario.name: self._scenarios[scenario.name] for scenario in (*scenarios, *self._added)}
            able = frozenset(context.capabilities)
            so_far = SoFar(
                evidence.attempts,
                played,
                able,
                context.time_left,
                context.profile,
                self._relay_reached,
                context.manifest,
            )
            if (retry := self._next_retry(so_far)) is None:
                return
            self._events.say(retry.message)
            if added := [scenario for scenario in retry.scenarios if scenario.name not in self._scenarios]:
                self._added += added
                self._events.emit(Planned(len(added)))
            if retry.without:
                evidence.run.capabilities = context.capabilities = context.capabilities - {retry.without}
            for group in [retry.scenarios] if retry.side_by_side else zip(retry.scenarios):
                await self._again(group, is_control=retry.is_control)

    async def _again(self, scenarios: Sequence[Scenario], *, is_control: bool) -> None:
        """Every attempt is kept."""
        firsts = [self._supersede(episode) for each in scenarios if (episode := self._episode(each.name))]
        await self._side_by_side(scenarios)
        if is_control and not self._any_finished(scenarios):
            controls = [episode for each in scenarios if (episode := self._episode(each.name))]
            for episode in (*firsts, *controls):
                episode.record.superseded = episode in controls
                write_record(episode.folder / RECORD, episode.record)

    def _supersede(self, episode: Episode) -> Episode:
        name = episode.name
        number = 1 + sum(attempt.name.startswith(f"{name}.attempt-") for attempt in self._evidence.attempts)
        episode.record.name, episode.record.superseded = f"{name}.attempt-{number}", True
        episode.folder = self._output.move_episode(name, episode.name)
        write_record(episode.folder / RECORD, episode.record)
        self._events.emit(Planned(1))
        return episode


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    """After an error or an interruption, the others still clear up and write their records."""
    for task in tasks:
        if not task.cancelling():
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
