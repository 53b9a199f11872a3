"""A script cannot finish a game that has gone another way for long. Such an episode is played again by real players."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from coworld_author.analysis.harm import left_its_script
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Scenario
from coworld_author.scenarios.scripted import Scripted


@dataclass(frozen=True)
class EndOffScript:
    """Ends the episode once no scripted seat has had a line to say for this long."""

    seconds: float
    sits_out_silence: bool = False
    """A game that sends its seats nothing at all is then left to be called hung, which saves playing it again."""

    def install(self, live: LiveEpisode) -> None:
        if live.record.scripted:
            live.visitors.append(partial(self._watch, live))

    async def _watch(self, live: LiveEpisode, _: int) -> None:
        play, said = live.record.scripted, -1
        assert play
        await live.until(live.all_joined, float("inf"))
        quiet_since = live.now()
        while live.now() - quiet_since < self.seconds or (self.sits_out_silence and self._is_silent(live)):
            if play.sent > said:
                said, quiet_since = play.sent, live.now()
            await asyncio.sleep(0.25)
        live.has_shown_enough = True

    def _is_silent(self, live: LiveEpisode) -> bool:
        heard = [seat.traffic.last_received_at or 0 for seat in live.record.seats if seat.traffic]
        return live.now() - max(heard, default=0) > self.seconds / 2


def with_players(scenario: Scenario) -> Scenario:
    scripted = sum(len(each.slots) for each in scenario.behaviours if isinstance(each, Scripted))
    behaviours = tuple(each for each in scenario.behaviours if not isinstance(each, Scripted))
    return replace(scenario, behaviours=behaviours, scripted_seats=scenario.scripted_seats - scripted)


def played_again(so_far: SoFar, kind: Kind) -> Iterator[Scenario]:
    for episode in so_far.ended(kind):
        if left_its_script(episode):
            yield replace(with_players(so_far.scenarios[episode.name]), name=f"{episode.name}-with-players")
