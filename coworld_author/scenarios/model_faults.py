"""Plans the episodes in which the model misbehaves: a few that share the faults, and more only to confirm a harm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from coworld_author.analysis.model_harm import suspected_choking
from coworld_author.analysis.model_trials import Trials, call_sites, unmet
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.model_faults import FAULT_NAMES, GROUPS, ModelFault
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.scenarios.maker import Planned, ScenarioMaker, with_short_waits
from coworld_author.scenarios.misbehaving import Misbehave, WithoutModel
from coworld_author.scenarios.model import CALLING, Calling, calling_scenario

_OUTAGE, _FAULTS = "model-outage", "model-faults"
# Time enough for a client library's own retries.
_SHORTEST_WAIT_SECONDS = 3.0


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    def outage(so_far: SoFar) -> Iterator[Planned]:
        for found in _calling(so_far, _OUTAGE, Kind.OUTAGE):
            yield _scenario(maker, found, _OUTAGE, [ModelFault.THROTTLED]) if isinstance(found, Calling) else found

    def faults(so_far: SoFar) -> Iterator[Planned]:
        yield from _without_a_model(so_far)
        for found in _calling(so_far, _FAULTS, Kind.MODEL_FAULT):
            if isinstance(found, Calling):
                yield from _rounds(maker, found, so_far)
                yield from _confirmations(maker, found, so_far)
            else:
                yield found

    why_not = "It is made from an episode that calls the model, and none finished."
    yield Experiment(_OUTAGE, (Kind.OUTAGE,), outage, CALLING, why_not)
    yield Experiment(_FAULTS, (Kind.MODEL_FAULT,), faults, CALLING, why_not)


def _calling(so_far: SoFar, name: str, kind: Kind) -> Iterator[Calling | Unplayed]:
    for found in calling_scenario(so_far, name, [kind]):
        if isinstance(found, Calling) and not call_sites(found.episode):
            yield Unplayed(name=name, kinds=[kind], reason="No call reached the model: the sidecar refused them all.")
        else:
            yield found


def _scenario(maker: ScenarioMaker, calling: Calling, name: str, faults: Sequence[ModelFault]) -> Scenario:
    kind = Kind.OUTAGE if name == _OUTAGE else Kind.MODEL_FAULT
    purpose = "The model gives " + (", ".join(FAULT_NAMES[fault] for fault in faults) or "sound replies")
    scenario = calling.again(maker, name, [kind], purpose, Misbehave(tuple(faults)))
    return with_short_waits(maker.editor, scenario, _SHORTEST_WAIT_SECONDS)


def _rounds(maker: ScenarioMaker, calling: Calling, so_far: SoFar) -> Iterator[Scenario]:
    """A game may make few calls, or give up on the model at the first error, so what was not met is played again."""
    sites, ended = call_sites(calling.episode), {episode.name: episode for episode in so_far.ended(Kind.MODEL_FAULT)}
    for group, all_faults in GROUPS.items():
        left = [fault for fault in all_faults if any(site.can_meet(fault) for site in sites)]
        names: list[str] = []
        while left:
            names.append(f"{_FAULTS}-{group}" + (f"-{len(names) + 1}" if names else ""))
            yield _scenario(maker, calling, names[-1], left)
            if names[-1] not in ended:
                break
            still_left = unmet(left, [ended[name] for name in names])
            left = [] if still_left == left else still_left


def _confirmations(maker: ScenarioMaker, calling: Calling, so_far: SoFar) -> Iterator[Scenario]:
    trials = Trials(so_far.episodes, maker.manifest, maker.profile)
    harmed = trials.by_cause()
    scores = {tuple(trial.episode.scores) for trial in trials.faulty if trial.episode.scores}
    game_calls = any(site.player is None for site in call_sites(calling.episode))
    if harmed or (game_calls and len(scores) > 1):
        yield _scenario(maker, calling, f"{_FAULTS}-control", [])
    for fewest, *_ in harmed:
        for fault in fewest.record.faults if len(fewest.record.faults) > 1 else ():
            yield _scenario(maker, calling, f"{_FAULTS}-only-{fault}", [fault])


def _without_a_model(so_far: SoFar) -> Iterator[Scenario]:
    if so_far.is_pending(Kind.MODEL_OFFERED) or not (suspect := suspected_choking(so_far.episodes)):
        return
    source = so_far.scenarios[suspect.witness.name]
    purpose = f"As {source.name}, with no model to call"
    yield replace(
        source, name=f"{_FAULTS}-no-model", kinds=(Kind.MODEL_FAULT,), purpose=purpose, behaviours=(WithoutModel(),)
    )
