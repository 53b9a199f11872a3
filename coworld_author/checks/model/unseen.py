"""What to say when no call to the model was seen by our own sidecar."""

from collections.abc import Callable, Iterable

from coworld_author.analysis.model_logs import ModelCalls, model_calls
from coworld_author.checks.model.common import NOTHING_CALLED
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Skip, Unchecked
from coworld_author.judge.model_use import model_uses, rehearsed
from coworld_author.judge.played import did_not_finish, episodes_of

NONE_LOGGED = Skip("No log shows a call to a model.")


def why_no_calls(case: Case) -> list[Outcome]:
    """Only a whole episode in which every program had a sidecar shows that nothing calls."""
    if lacking := case.lacks(Capability.RELAY):
        return [lacking]
    if any(episode.record.model_calls for episode in rehearsed(case)):
        return [Unchecked("An earlier release wrote this folder, which holds only the number of calls; certify again.")]
    offered, gaps = episodes_of(case, *(() if case.command == "run" else (Kind.MODEL_OFFERED,)))
    if not offered:
        return gaps
    if all(episode.record.ending != Ending.FINISHED for episode in offered):
        return [did_not_finish(offered[0])]
    uses = model_uses(case)
    if any(map(uses.obstacle, uses)):
        return [Blocked("model.reached")]
    if case.command == "run":
        return [Skip("Nothing that was given a sidecar called the model.")]
    if unseated := [str(use.program) for use in uses.unseated()]:
        return [Skip(f"Nothing that played called the model. The fixture never seats {', '.join(unseated)}.")]
    return [NOTHING_CALLED]


def by_hosted_logs(case: Case, judge: Callable[[Case, Episode, ModelCalls], Iterable[Outcome]]) -> list[Outcome]:
    """Judges each finished episode, unless `hosted.model` already reports a refusal or a fallback in it."""
    outcomes: list[Outcome] = []
    for episode in episodes_of(case)[0]:
        if episode.record.ending == Ending.FINISHED:
            logged = model_calls(episode, case.profile)
            is_reported = logged.refused or logged.fallbacks
            outcomes += [Blocked("hosted.model")] if is_reported else judge(case, episode, logged)
    return outcomes or [NONE_LOGGED]
