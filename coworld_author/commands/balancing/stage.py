"""Plays a study's episodes on one machine: this one, or a cluster's worker."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coworld_author.analysis.causes import declared_slot, ending_text
from coworld_author.commands.balancing.headless_mode import borrowed_files
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Evidence, RunRecord
from coworld_author.evidence.output import OutputFolder
from coworld_author.evidence.study import Handicap, Match, Row, StudyRecord, row_of
from coworld_author.evidence.terms import Capability, Ending
from coworld_author.harness.events import Events, Listener
from coworld_author.harness.headless import play_headless
from coworld_author.harness.scenario import Behaviour, RunContext, Seat
from coworld_author.harness.scheduler import Batch, Scheduler
from coworld_author.runtimes.interface import MachineError
from coworld_author.scenarios.behaviours import ACTIONS_BEFORE_DROP
from coworld_author.scenarios.retries import next_retry
from coworld_author.scenarios.study import missed_moves, scenario_of

_NO_RELAY = "this machine's firewall keeps players from the relay, which weakens them"


@dataclass(frozen=True)
class Played:
    row: Row
    scratch: Path | None = None
    """Where the evidence of an episode that the server played is, until it is kept or discarded."""
    could_not_start: bool = False

    def keep_in(self, output: OutputFolder) -> Episode | None:
        if not (self.scratch and (source := self.scratch / "episodes" / self.row.episode).is_dir()):
            return None
        output.discard_episode(self.row.episode)
        folder = output.episode_folder(self.row.episode)
        shutil.copytree(source, folder, dirs_exist_ok=True)
        return Episode(folder)

    def discard(self) -> None:
        if self.scratch:
            shutil.rmtree(self.scratch, ignore_errors=True)


@dataclass(frozen=True)
class Stage:
    record: StudyRecord
    context: RunContext
    seats: Mapping[str, Seat]
    """By the player's name."""
    model: Behaviour
    listener: Listener | None = None

    async def play(self, match: Match, indices: Sequence[int]) -> list[Played]:
        if match.headless:
            return await self.play_headless(match, indices)
        return [await self.play_on_the_server(match, index) for index in indices]

    async def play_headless(self, match: Match, indices: Sequence[int]) -> list[Played]:
        record = self.record
        players = {name: self.seats[name].player for name in (match.host, match.guest) if name}
        request = {
            "format": 1,
            "config": {**record.configs[match.seats], "tokens": [f"token-{slot}" for slot in range(match.seats)]},
            "players": {name: each.model_dump(include={"run", "file", "env"}) for name, each in players.items()},
            "episodes": [self._headless_episode(match, index) for index in indices],
        }
        files = borrowed_files() if record.borrows_headless else {}
        answers = await play_headless(self.context, record.headless, request, files)
        pairs = zip(indices, answers, strict=True)
        return [
            Played(row_of(record, match, index, answer.results, answer.problem), could_not_start=answer.could_not_start)
            for index, answer in pairs
        ]

    def _headless_episode(self, match: Match, index: int) -> dict[str, Any]:
        record, seed = self.record, self.record.seed_of(match, index)
        seats: list[dict[str, Any]] = [{"player": match.host}] * match.seats
        if (slot := match.guest_slot(index)) is not None:
            seats[slot] = {"player": match.guest}
            if match.handicap == Handicap.MISSES:
                seats[slot]["misses"] = missed_moves(record, match, index)
            elif match.handicap:
                seats[slot]["leaves_after"] = ACTIONS_BEFORE_DROP if match.handicap == Handicap.LEAVES else 0
        return {"config": record.seeds.field(seed) if record.seeds and seed is not None else {}, "seats": seats}

    async def play_on_the_server(self, match: Match, index: int) -> Played:
        context = self.context
        scenario = scenario_of(self.record, match, index, self.seats, context, self.model)
        scratch = context.runtime.shared_folder("/evidence").host
        evidence = Evidence(scratch, RunRecord(command="balance"))
        with OutputFolder(scratch, "") as output:
            await Scheduler(context, output, evidence, Events(self.listener), 1, next_retry).play(Batch([scenario]))
        if evidence.run.obstacle or not evidence.episodes:
            raise MachineError(evidence.run.obstacle or "The time ran out before an episode began.")
        (episode,) = evidence.episodes
        slot, ending = match.guest_slot(index), episode.record.ending
        problem = None if ending == Ending.FINISHED else ending_text(episode)
        if slot is not None and match.handicap in (Handicap.MISSES, Handicap.LEAVES):
            problem = problem if Capability.RELAY in context.capabilities else _NO_RELAY
        row = row_of(self.record, match, index, episode.results and episode.results.value, problem)
        row.forfeit = bool(match.handicap) and ending == Ending.DECLARED_FAILURE and declared_slot(episode) == slot
        return Played(row, scratch, could_not_start=ending == Ending.NOT_STARTED)
