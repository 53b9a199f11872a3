"""What the scheduler does with the episodes in play when the smoke episode fails. No program is started."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from coworld_author.commands.session import Session
from coworld_author.evidence.episode import RESULTS, Episode
from coworld_author.evidence.episode_record import EpisodeRecord, ProgramRecord, SeatRecord, Traffic
from coworld_author.evidence.output import OutputFolder
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.harness import scheduler
from coworld_author.harness.environment import secret_watchlist
from coworld_author.harness.events import Ended, Planned
from coworld_author.harness.experiment import Retry
from coworld_author.harness.scenario import RunContext, Scenario
from coworld_author.manifest.settings import load_settings
from coworld_author.manifest.source import load_source
from tests.support.specimen import manifest

SECRET = "correct-horse-battery-staple"
SMOKE, ORDINARY = (Scenario(kind, (Kind(kind),), "", {}, ()) for kind in ("smoke", "ordinary"))


class Staged:
    """The first smoke episode stalls, which cancels the other. Each finishes when it is played again."""

    seconds_in_play, script_so_far = 9.0, None

    def __init__(self, stage, scenario, folder):
        self._stage = stage
        self.record = EpisodeRecord(name=scenario.name, kinds=list(scenario.kinds), began=1.0)
        self.episode = Episode(folder, self.record)

    async def play(self, on_start):
        stage, record = self._stage, self.record
        stage.played.append(record.name)
        if stage.played.count(record.name) > 1:
            record.ending = Ending.FINISHED
        elif record.name == "smoke":
            await stage.both_began.wait()
            record.ending = Ending.STALLED
        else:
            (self.episode.folder / RESULTS).write_text(f'{{"said": "{SECRET}"}}')
            record.ending, record.seats = stage.ending, stage.seats
            stage.both_began.set()
            await asyncio.Event().wait()


def play_the_smoke_again(so_far):
    stalled = any(episode.record.ending == Ending.STALLED for episode in so_far.episodes)
    return Retry((SMOKE,), "Again") if stalled else None


@pytest.fixture
def cancelled_at(tmp_path, monkeypatch):
    def play(ending, seats=()):
        stage = SimpleNamespace(played=[], both_began=asyncio.Event(), ending=ending, seats=list(seats))
        monkeypatch.setattr(scheduler, "EpisodeRun", lambda scenario, _, folder: Staged(stage, scenario, folder))
        monkeypatch.setattr("coworld_author.commands.session.next_retry", play_the_smoke_again)
        (path := tmp_path / "coworld_manifest.json").write_text(json.dumps(manifest(image="specimen")))
        source, events = load_source(path), []
        with OutputFolder(tmp_path / "out", "run") as output:
            session = Session("certify", source, load_settings(None), output, events.append)
            session._secrets = secret_watchlist({"KEY": SECRET})
            context = RunContext(source.manifest, None, None, {Capability.SHARING}, 60)
            asyncio.run(session.play(context, scheduler.Batch([SMOKE], [ORDINARY], overlap=True), 2))
        return {episode.name: episode for episode in session.evidence.attempts}, events

    return play


def crashed_copy():
    program = ProgramRecord(shared=True, exit_code=1)
    return SeatRecord(slot=0, player="baseline", program=program, traffic=Traffic())


def test_a_spoiled_episode_is_set_aside_even_if_it_is_cancelled_as_it_clears_up(cancelled_at):
    attempts, _ = cancelled_at(Ending.PLAYER_CRASHED, [crashed_copy()])
    judged = {name: each.record.ending for name, each in attempts.items() if not each.record.superseded}
    assert judged == {"smoke": Ending.FINISHED, "ordinary": Ending.FINISHED}


def test_an_attempt_that_is_set_aside_is_masked_before_the_run_ends(cancelled_at):
    attempts, _ = cancelled_at(Ending.PLAYER_CRASHED, [crashed_copy()])
    results = (attempts["ordinary.attempt-1"].folder / RESULTS).read_text()
    assert "said" in results
    assert SECRET not in results


def test_an_episode_that_was_interrupted_for_a_retry_is_counted_again(cancelled_at):
    _, events = cancelled_at(Ending.INTERRUPTED)
    ended = sum(isinstance(event, Ended) for event in events)
    assert sum(event.count for event in events if isinstance(event, Planned)) == ended == 4
