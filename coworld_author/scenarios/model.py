"""Learns who calls the model, and in which scenario, for the experiments on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import RELAY_OUT_OF_REACH, Capability, Ending, Kind
from coworld_author.harness.environment import has_model_enabled
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.live import LiveEpisode
from coworld_author.harness.scenario import Behaviour, Scenario
from coworld_author.manifest.model_settings import FLAG, is_switched_off
from coworld_author.scenarios.maker import ScenarioMaker

CALLING = (Kind.MODEL_OFFERED, Kind.LEAGUE)
"""The `after` of an experiment that uses `calling_scenario`."""


@dataclass(frozen=True)
class OfferModel:
    """The players get a sidecar, as if they had been uploaded with `--use-llm`; but not one that switches it off."""

    unless: Callable[[Mapping[str, str]], object] = lambda env: False
    """Picks, by its environment, a player that gets one only if it asks."""

    def install(self, live: LiveEpisode) -> None:
        if live.sidecar:
            live.sidecar.serves_player = self._serves

    def _serves(self, env: Mapping[str, str]) -> bool:
        return has_model_enabled(env) or not (is_switched_off(env.get(FLAG, "")) or self.unless(env))


@dataclass(frozen=True)
class WithholdModel:
    """No player gets a sidecar, so each keeps the key or the endpoint that it was given."""

    def install(self, live: LiveEpisode) -> None:
        if live.sidecar:
            live.sidecar.serves_player = lambda env: False


@dataclass(frozen=True)
class Calling:
    """An episode that finished, and in which the model was called."""

    scenario: Scenario
    episode: Episode

    def again(
        self, maker: ScenarioMaker, name: str, kinds: Sequence[Kind], purpose: str, *more: Behaviour, **changes: Any
    ) -> Scenario:
        """The same config and seats, under a fixed seed and with every player offered the model."""
        config = maker.prepared(dict(self.scenario.config), len(self.scenario.seats))
        changes = {"config": config, "behaviours": (OfferModel(), *more), **changes}
        return replace(self.scenario, name=name, kinds=tuple(kinds), purpose=purpose, **changes)


def calling_scenario(so_far: SoFar, name: str, kinds: Sequence[Kind]) -> Iterator[Calling | Unplayed]:
    """Yields the fixture if it calls the model, or else a variant that does; or why `name` is not played.

    It yields nothing while that is not yet known.
    """
    if so_far.is_pending(Kind.MODEL_OFFERED) or not so_far.ended(Kind.MODEL_OFFERED):
        return
    played = [*so_far.ended(Kind.MODEL_OFFERED), *so_far.ended(Kind.LEAGUE), *so_far.ended(Kind.VARIANT)]
    callers = [episode for episode in played if episode.record.model_calls]
    if found := next((episode for episode in callers if episode.record.ending == Ending.FINISHED), None):
        yield Calling(so_far.scenarios[found.name], found)
    elif so_far.is_pending(Kind.LEAGUE) or so_far.is_pending(Kind.VARIANT):
        return
    elif Capability.RELAY not in so_far.capabilities:
        yield Unplayed(name=name, kinds=list(kinds), reason=RELAY_OUT_OF_REACH)
    elif callers or not so_far.finished(Kind.MODEL_OFFERED):
        reason = f"It is made from episode {(callers or played)[0].name}, which did not finish."
        yield Unplayed(name=name, kinds=list(kinds), reason=reason)
    else:
        yield Unplayed(name=name, kinds=list(kinds), reason="Nothing called the model.", applies=False)
