"""Plays scenarios side by side within a budget, and plays again whatever this machine may have spoiled."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from coworld_author.evidence.episode import RECORD, Episode
from coworld_author.evidence.folder import Evidence, Unplayed
from coworld_author.evidence.output import OutputFolder, write_record
from coworld_author.evidence.terms import INTERRUPTED, Capability, Ending, Kind
from coworld_author.harness.events import Began, Cancelled, Ended, Events, Planned
from coworld_author.harness.experiment import Experiment, Retry, ScriptSoFar, SoFar
from coworld_author.harness.gate import Gate
from coworld_author.harness.runner import EpisodeRun
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.harness.sharing import may_be_spoiled

OUT_OF_BUDGET = "It did not fit the time budget; raise --budget-seconds."

_HEAD_START_SECONDS = 1.0
_PLANNING_SECONDS = 5.0
_LOOKING_SECONDS = 0.25


@dataclass(frozen=True)
class Batch:
    leaders: Sequence[Scenario]
    """Played first. If none of them finishes, the others would only fail in the same way."""
    followers: Sequence[Scenario] = ()
    hopeless: str = ""
    """Why the followers were not played, in that case."""
    overlap: bool = False
    """Whether followers may start as soon as the leaders are under way."""
    experiments: Sequence[Experiment] = ()
    """They add to the followers, or to the leaders if there are none."""
    on_planned: Callable[[SoFar], None] | None = None
    """Called in the event loop, whenever the experiments have planned all that the episodes so far call for."""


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
        self._jobs, self._next_retry = Gate(jobs), next_retry
        self._scenarios: dict[str, Scenario] = {}
        self._added: dict[str, Scenario] = {}
        self._unconfirmed: dict[str, asyncio.Event] = {}
        self._declined: dict[str, Unplayed] = {}
        self._have_planned: set[str] = set()
        self._running: dict[str, EpisodeRun] = {}
        self._relay_reached = False
        self._on_planned: Callable[[SoFar], None] | None = None

    async def play(self, batch: Batch) -> None:
        """Scenarios that never began are recorded as unplayed, and a fault of the machine is the run's obstacle."""
        everything, reason = [*batch.leaders, *batch.followers], OUT_OF_BUDGET
        self._on_planned = batch.on_planned
        self._events.emit(Planned(len(everything)))
        try:
            await self._lead(batch)
            await self._retry(batch.leaders)
            if self._any_finished(batch.leaders) or not batch.followers:
                await self._follow(batch)
            elif any(self._episode(leader.name) for leader in batch.leaders):
                reason = batch.hopeless
        except asyncio.CancelledError:
            reason = INTERRUPTED
            raise
        finally:
            run = self._evidence.run
            run.unplayed += [
                Unplayed(name=scenario.name, kinds=list(scenario.kinds), reason=run.obstacle or reason)
                for scenario in (*everything, *self._added.values())
                if not self._episode(scenario.name)
            ]
            run.unplayed += [entry for entry in self._declined.values() if not self._episode(entry.name)]
            was_stopped = reason != OUT_OF_BUDGET or self._context.time_left <= 0
            for each in batch.experiments:
                if each.why_not and each.name not in self._have_planned:
                    why = run.obstacle or (reason if was_stopped else each.why_not)
                    run.unplayed.append(Unplayed(name=each.name, kinds=list(each.kinds), reason=why))

    async def _follow(self, batch: Batch) -> None:
        """A retry may give an experiment what it was waiting for, and an experiment's episode may need a retry."""
        while True:
            unplayed = [each for each in (*batch.followers, *self._added.values()) if not self._episode(each.name)]
            await self._side_by_side(unplayed, batch.experiments)
            attempts = len(self._evidence.attempts)
            await self._retry([*batch.leaders, *batch.followers])
            if len(self._evidence.attempts) == attempts:
                return

    def _episode(self, name: str) -> Episode | None:
        return next((episode for episode in self._evidence.episodes if episode.name == name), None)

    def _any_finished(self, scenarios: Iterable[Scenario]) -> bool:
        names = {scenario.name for scenario in scenarios}
        return any(e.name in names and e.record.ending == Ending.FINISHED for e in self._evidence.episodes)

    async def _lead(self, batch: Batch) -> None:
        alone = () if batch.followers else batch.experiments
        tasks = [leading := asyncio.create_task(self._side_by_side(batch.leaders, alone))]
        try:
            while batch.overlap and not leading.done() and not self._is_under_way():
                await asyncio.wait([leading], timeout=0.1)
            if batch.overlap and not leading.done():
                tasks.append(asyncio.create_task(self._side_by_side(batch.followers, batch.experiments)))
            await asyncio.shield(leading)
            if self._any_finished(batch.leaders):
                await asyncio.shield(tasks[-1])
        finally:
            await _cancel(tasks)
        for episode in self._evidence.episodes:
            if episode.record.ending == Ending.INTERRUPTED:
                self._evidence.attempts.remove(episode)
                self._output.discard_episode(episode.name)
                self._events.emit(Planned(1))  # It was counted as ended, and is still to be played.

    def _is_under_way(self) -> bool:
        return any(run.seconds_in_play > _HEAD_START_SECONDS for run in self._running.values())

    async def _side_by_side(self, scenarios: Sequence[Scenario], experiments: Sequence[Experiment] = ()) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                self._scenarios |= {scenario.name: scenario for scenario in scenarios}
                self._unconfirmed |= {scenario.name: asyncio.Event() for scenario in scenarios if scenario.proviso}
                tasks |= {scenario.name: asyncio.create_task(self._play(scenario)) for scenario in scenarios}
                for name in [name for name, task in tasks.items() if task.done()]:
                    tasks.pop(name).result()
                control = self._control_so_far()
                await self._settle_provisos(tasks)
                if scenarios := await self._plan(experiments, tasks):
                    continue
                if self._on_planned:
                    self._on_planned(self._so_far(self._scenarios, dict.fromkeys(tasks, 0.0)))
                if not tasks:
                    return
                await self._wait_for_news(tasks.values(), control)
        finally:
            await _cancel(list(tasks.values()))

    def _control_so_far(self) -> ScriptSoFar | None:
        return next((run.script_so_far for run in self._running.values() if Kind.CONTROL in run.record.kinds), None)

    async def _wait_for_news(self, tasks: Collection[asyncio.Task[None]], control: ScriptSoFar | None) -> None:
        for _ in range(round(_PLANNING_SECONDS / _LOOKING_SECONDS)):
            ended, _playing = await asyncio.wait(tasks, timeout=_LOOKING_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if ended or self._control_so_far() != control:
                return

    async def _settle_provisos(self, tasks: dict[str, asyncio.Task[None]]) -> None:
        provisos = {name: proviso for name in tasks if (proviso := self._scenarios[name].proviso)}
        if not provisos:
            return
        so_far = self._so_far(self._scenarios, dict.fromkeys(tasks, 0.0))
        answers = await asyncio.to_thread(lambda: {name: proviso(so_far) for name, proviso in provisos.items()})
        for name in (name for name, answer in answers.items() if answer):
            self._added[name] = self._scenarios[name] = replace(self._scenarios[name], proviso=None)
            self._unconfirmed.pop(name).set()
        wrong = [name for name, answer in answers.items() if answer is False]
        await _cancel([tasks[name] for name in wrong])
        for name in wrong:
            del tasks[name], self._scenarios[name], self._added[name], self._unconfirmed[name]
            self._events.emit(Cancelled(name))

    async def _plan(self, experiments: Sequence[Experiment], pending: Iterable[str]) -> list[Scenario]:
        """Experiments compare recordings, which must not hold up the episodes in play."""
        if not experiments or self._evidence.run.obstacle:
            return []
        seconds = {name: run.seconds_in_play if (run := self._running.get(name)) else 0.0 for name in pending}
        so_far = self._so_far(self._scenarios, seconds)
        plans = await asyncio.to_thread(lambda: [(each, _plan_of(each, so_far)) for each in experiments])
        self._have_planned |= {experiment.name for experiment, plan in plans if plan}
        new = {entry.name: entry for _, plan in plans for entry in plan if entry.name not in self._scenarios}
        self._declined |= {name: entry for name, entry in new.items() if isinstance(entry, Unplayed)}
        return self._add([entry for entry in new.values() if isinstance(entry, Scenario)])

    def _add(self, scenarios: list[Scenario]) -> list[Scenario]:
        if scenarios:
            self._added |= {scenario.name: scenario for scenario in scenarios}
            self._events.emit(Planned(len(scenarios)))
        return scenarios

    def _so_far(self, names: Iterable[str], pending: dict[str, float]) -> SoFar:
        context = self._context
        return SoFar(
            [episode for episode in self._evidence.attempts if episode.name not in pending],
            {name: self._scenarios[name] for name in names if name in self._scenarios},
            frozenset(context.capabilities),
            context.time_left,
            context.profile,
            self._relay_reached,
            context.manifest,
            pending,
            self._control_so_far(),
        )

    async def _play(self, scenario: Scenario) -> None:
        name, run = scenario.name, None
        try:
            async with self._jobs.holding(1, first=scenario.is_awaited):
                while self._context.time_left > 0 and not self._evidence.run.obstacle:
                    run = EpisodeRun(scenario, self._context, self._output.episode_folder(name))
                    await self._beside_the_others(scenario, run)
                    if not may_be_spoiled(run.record):
                        break
                    spoiled, run = run, None
                    self._stop_sharing(spoiled.episode)
            if name in self._unconfirmed:
                await self._unconfirmed[name].wait()
        finally:
            if run and name in self._unconfirmed:
                self._output.discard_episode(name)
            elif run and may_be_spoiled(run.record):  # It had ended, and was cancelled as it cleared up.
                self._stop_sharing(run.episode)
            elif run and run.record.began:
                self._keep(run.episode)

    async def _beside_the_others(self, scenario: Scenario, run: EpisodeRun) -> None:
        self._running[scenario.name] = run
        if len(self._running) > 1:
            for each in self._running.values():
                each.record.crowded = True
        try:
            await run.play(lambda: self._events.emit(Began(scenario)))
        finally:
            del self._running[scenario.name]

    def _stop_sharing(self, spoiled: Episode) -> None:
        """It is set aside at once, so that no experiment is planned from what sharing may have caused."""
        name = spoiled.name
        if Capability.SHARING in self._context.capabilities:
            self._lose(Capability.SHARING)
            self._events.say(f"Setting {name} aside; from now on, each player has a container of its own")
        self._evidence.attempts.append(spoiled)
        self._events.emit(Cancelled(name, self._supersede(spoiled)))

    def _lose(self, capability: Capability) -> None:
        self._evidence.run.capabilities = self._context.capabilities = self._context.capabilities - {capability}

    def _keep(self, episode: Episode) -> None:
        record, context, run = episode.record, self._context, self._evidence.run
        self._evidence.attempts.append(episode)
        self._events.emit(Ended(episode))
        if record.ending == Ending.MACHINE_FAULT:
            run.obstacle = run.obstacle or record.detail
        if record.ending == Ending.FINISHED and Kind.ORDINARY in record.kinds:
            context.usual_frames = record.most_received
            context.usual_seconds = (record.ended_at or 0) - (record.seated_at or 0)
        self._relay_reached |= any(seat.program and seat.traffic and seat.traffic.reached for seat in record.seats)

    async def _retry(self, scenarios: Sequence[Scenario]) -> None:
        while not self._evidence.run.obstacle:
            so_far = self._so_far([scenario.name for scenario in (*scenarios, *self._added.values())], {})
            if (retry := self._next_retry(so_far)) is None:
                return
            self._events.say(retry.message)
            self._add([scenario for scenario in retry.scenarios if scenario.name not in self._scenarios])
            if retry.without:
                self._lose(retry.without)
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


def _plan_of(experiment: Experiment, so_far: SoFar) -> list[Scenario | Unplayed]:
    """An error of ours in one experiment must not cost the run all that has been played."""
    try:
        return list(experiment.plan(so_far))
    except OSError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        reason = f"coworld-author met an error of its own in planning {experiment.name} ({cause}); report it."
        return [Unplayed(name=f"{experiment.name}.error", kinds=list(experiment.kinds), reason=reason)]


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    """After an error or an interruption, the others still clear up and write their records."""
    for task in tasks:
        if not task.cancelling():
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
