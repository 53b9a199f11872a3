"""Plays scenarios side by side within a budget, then plays again, alone, whatever load may have spoiled."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from coworld_author.analysis.episode_diff import EpisodeDiff
from coworld_author.evidence.episode import RECORD, Episode
from coworld_author.evidence.episode_record import OFFICIAL_WAIT_SECONDS, EpisodeRecord
from coworld_author.evidence.folder import Evidence, Unplayed
from coworld_author.evidence.output import OutputFolder, write_record
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness.events import Progress
from coworld_author.harness.live import RunContext
from coworld_author.harness.runner import EpisodeRun, Visitor
from coworld_author.harness.scenario import Scenario

OUT_OF_BUDGET = "It did not fit the time budget; raise --budget-seconds."
_SMOKE_HEAD_START_SECONDS = 1.0
_TIMED_SMOKE_PROBES = {"global-frame", "global-pong"}
_TIMED_PROBES = {"global-lobby", "player-pong", "crossed-token", "slot-out-of-range", "negative-slot"}


class Scheduler:
    def __init__(
        self,
        context: RunContext,
        output: OutputFolder,
        evidence: Evidence,
        progress: Progress,
        jobs: int,
        visitors: Mapping[str, Visitor] | None = None,
    ) -> None:
        self._context, self._output, self._evidence, self._progress = context, output, evidence, progress
        self._jobs = asyncio.Semaphore(jobs)
        self._visitors = visitors or {}
        self._scenarios: dict[str, Scenario] = {}
        self._running: dict[str, EpisodeRun] = {}
        self._crowded: set[str] = set()
        """Episodes that shared the machine with another."""
        self._relay_works = False
        self.machine_fault: str | None = None

    def _episode(self, name: str) -> Episode | None:
        return next((episode for episode in self._evidence.episodes if episode.name == name), None)

    async def play(self, scenarios: Sequence[Scenario]) -> None:
        """Play scenarios side by side. Those that never began are recorded as unplayed."""
        self._scenarios |= {scenario.name: scenario for scenario in scenarios}
        tasks = [asyncio.create_task(self._play(scenario)) for scenario in scenarios]
        try:
            await asyncio.gather(*tasks)
        finally:
            # After an error or an interruption, the others still clear up and write their records.
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _play(self, scenario: Scenario) -> None:
        async with self._jobs:
            if self._context.time_left <= 0 or self.machine_fault:
                return
            visitor = next((self._visitors[kind] for kind in scenario.kinds if kind in self._visitors), None)
            run = EpisodeRun(scenario, self._context, self._output.episode_folder(scenario.name), visitor)
            self._running[scenario.name] = run
            if len(self._running) > 1:
                self._crowded.update(self._running)
            try:
                await run.play(lambda: self._progress.began(scenario))
            finally:
                del self._running[scenario.name]
                if run.began:
                    self._keep(run.episode)

    def _keep(self, episode: Episode) -> None:
        self._evidence.attempts.append(episode)
        self._progress.ended(episode)
        record = episode.record
        if record.ending == Ending.MACHINE_FAULT:
            self.machine_fault = self.machine_fault or record.detail
        if record.ending == Ending.FINISHED and Kind.ORDINARY in record.kinds:
            self._context.usual_frames = max(
                (seat.traffic.received for seat in record.seats if seat.traffic), default=0
            )
            self._context.usual_seconds = (record.ended_at or 0) - (record.seated_at or 0)
        self._relay_works |= any(_reached_the_relay(record))

    async def certify(self, smoke: Scenario | None, others: Sequence[Scenario]) -> None:
        """The smoke episode leads: if it cannot finish, the others would only fail in the same way."""
        if smoke is None:
            await self.play(others)
        else:
            await self._follow(smoke, others)
            if self._should_replay(smoke.name):
                if self._relay_works and (first := self._episode(smoke.name)) and first.record.ending == Ending.STALLED:
                    # Only the relay can show whether the game hangs, or waits for a player that never came.
                    self._scenarios[smoke.name] = replace(smoke, relayed=True)
                await self.again(smoke.name)
            if not self._finished(smoke.name):
                self.leave_unplayed(others, "The smoke episode did not finish; mend that first.")
                return
            await self.play([scenario for scenario in others if not self._episode(scenario.name)])
        await self._bypass_an_unreachable_relay()
        for scenario in others:
            if self._should_replay(scenario.name) and not self._stall_confirmed(scenario.name):
                await self.again(scenario.name)
        await self._settle_the_seeded_pair()

    async def _settle_the_seeded_pair(self) -> None:
        """Load, or a race between seats, can part two runs of one seed. Rule both out before the game is blamed."""
        pair = [episode for episode in self._evidence.episodes if Kind.SEEDED in episode.record.kinds]
        on_the_clock = any(episode.record.waits_for_actions is False for episode in self._evidence.episodes)
        if len(pair) != 2 or on_the_clock or not all(self._finished(episode.name) for episode in pair):
            return
        diff = EpisodeDiff(*pair)
        if diff.has_frames and not diff.opening and diff.parted and not diff.seats_diverged_first:
            for name in sorted(episode.name for episode in pair):
                self._scenarios[name] = replace(self._scenarios[name], orders_actions=True)
                await self.again(name)

    async def _follow(self, smoke: Scenario, others: Sequence[Scenario]) -> None:
        leader = asyncio.create_task(self.play([smoke]))
        followers = None
        try:
            while not leader.done() and not (others and self._is_under_way(smoke.name)):
                await asyncio.wait([leader], timeout=0.1)
            if not leader.done():
                followers = asyncio.create_task(self.play(others))
            await asyncio.shield(leader)
            if followers and self._finished(smoke.name):
                await asyncio.shield(followers)
        finally:
            tasks = [task for task in (leader, followers) if task]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        for episode in self._evidence.episodes:
            if episode.record.ending == Ending.INTERRUPTED:
                self._evidence.attempts.remove(episode)
                self._output.discard_episode(episode.name)

    def _is_under_way(self, name: str) -> bool:
        run = self._running.get(name)
        return run is not None and run.seconds_in_play > _SMOKE_HEAD_START_SECONDS

    def _finished(self, name: str) -> bool:
        episode = self._episode(name)
        return episode is not None and episode.record.ending == Ending.FINISHED

    def _should_replay(self, name: str) -> bool:
        episode = self._episode(name)
        if episode is None:
            return False
        return _hit_an_official_limit(episode.record, self._scenarios[name]) or (
            name in self._crowded and _timed_out(episode.record)
        )

    def _stall_confirmed(self, name: str) -> bool:
        """Once one stall has come again with the machine to itself, load does not explain the others."""
        stalled = {episode.name for episode in self._evidence.episodes if episode.record.ending == Ending.STALLED}
        return name in stalled and bool(stalled - self._crowded)

    async def again(self, name: str, *, relayed: bool = True) -> None:
        """Play an episode again alone, and keep both attempts."""
        first, scenario = self._episode(name), self._scenarios[name]
        if first is None or self.machine_fault or self._context.time_left < first.record.seconds + 5:
            return
        if _hit_an_official_limit(first.record, scenario):
            scenario = replace(scenario, official_limits=False)
        if not relayed:
            scenario = replace(scenario, relayed=False)
        self._progress.say(f"Playing {name} again, alone")
        self._supersede(first)
        await self.play([scenario])

    def _supersede(self, episode: Episode) -> None:
        name = episode.name
        number = 1 + sum(attempt.name.startswith(f"{name}.attempt-") for attempt in self._evidence.attempts)
        episode.record.name, episode.record.superseded = f"{name}.attempt-{number}", True
        episode.folder = self._output.move_episode(name, episode.name)
        write_record(episode.folder / RECORD, episode.record)
        self._crowded.discard(name)
        self._progress.planned(1)

    async def _bypass_an_unreachable_relay(self) -> None:
        """A firewall may keep containers from reaching us. Play without the relay then, so that the rest stands."""
        relayed = [episode for episode in self._evidence.episodes if _reached_the_relay(episode.record)]
        if not relayed or any(any(_reached_the_relay(episode.record)) for episode in relayed):
            return
        if self._context.runtime.name != "docker" or not self._finished("smoke"):
            return
        self._progress.say("Containers cannot reach the relay on this machine; playing without it")
        again = [replace(self._scenarios[episode.name], relayed=False, model_outage=False) for episode in relayed]
        for episode in relayed:
            self._supersede(episode)
        await self.play(again)

    def leave_unplayed(self, scenarios: Iterable[Scenario], reason: str) -> None:
        noted = {entry.name for entry in self._evidence.run.unplayed}
        self._evidence.run.unplayed += [
            Unplayed(name=scenario.name, kinds=list(scenario.kinds), reason=reason)
            for scenario in scenarios
            if not self._episode(scenario.name) and scenario.name not in noted
        ]


def _reached_the_relay(record: EpisodeRecord) -> list[bool]:
    """One answer for each player program that was sent to the relay."""
    return [seat.traffic.reached for seat in record.seats if seat.traffic and seat.program]


def _hit_an_official_limit(record: EpisodeRecord, scenario: Scenario) -> bool:
    programs = [record.game, *(seat.program for seat in record.seats if seat.program)]
    return scenario.official_limits and any(
        program.out_of_memory and not program.memory_limit_declared for program in programs
    )


def _timed_out(record: EpisodeRecord) -> bool:
    if record.ending in (Ending.UNHEALTHY, Ending.STALLED):
        return True
    if record.game.ignored_sigterm_for and record.game.exit_code == 0:
        return True  # It did stop, and we were slow to see it.
    unanswered = {name for name, probe in record.probes.items() if probe.ok is False}
    if unanswered & (_TIMED_SMOKE_PROBES if Kind.SMOKE in record.kinds else _TIMED_PROBES):
        return True
    if Kind.SMOKE in record.kinds:
        return _may_have_been_slowed(record)
    return record.missed_the_window and record.ending not in (Ending.OUT_OF_TIME, Ending.PLAYER_CRASHED)


def _may_have_been_slowed(smoke: EpisodeRecord) -> bool:
    """Whether the official wait was overrun, with enough of it spent in play for our own load to be the cause."""
    seated, played_until = smoke.seated_at or 0, smoke.ended_at or 0
    ended = (smoke.game.exited_at or 0) if smoke.seats[0].program else played_until
    return ended - seated > OFFICIAL_WAIT_SECONDS and played_until - seated > OFFICIAL_WAIT_SECONDS / 6
