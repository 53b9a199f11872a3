"""What the rest of a run may still change about the episodes that have ended."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.judge.declaration import DECLARED, Check
from coworld_author.scenarios.retries import next_retry


@dataclass(frozen=True)
class OpenQuestions:
    to_come: Sequence[Scenario]
    """Those that are waiting, in play, or wanted by a rule for retries."""
    experiments: Sequence[Experiment]

    @cached_property
    def kinds(self) -> set[Kind]:
        """Those of which more episodes may come: an experiment may plan more until all that it reads has ended."""
        kinds = {kind for scenario in self.to_come for kind in scenario.kinds}
        while True:
            more = {kind for each in self.experiments if not kinds.isdisjoint(each.after) for kind in each.kinds}
            if more <= kinds:
                return kinds
            kinds |= more

    def hold_up(self, check: Check, asked: Collection[Kind] = ()) -> bool:
        """Whether the check reads a kind that is still open: one that it declares, or one that it has asked for."""
        if not self.kinds.isdisjoint((*check.kinds, *asked)):
            return True
        # A kind that no check declares is a control, which any comparison may look for.
        return check.compares and not self.kinds <= {kind for each in DECLARED.values() for kind in each.kinds}

    def may_explain(self, episode: Episode) -> bool:
        """Whether what went wrong in it may yet be laid to its seed, to the model, or to a fault of all play."""
        record = episode.record
        if record.model_calls and Kind.MODEL_FAULT in self.kinds:
            return True
        if record.ending in (Ending.FINISHED, Ending.OPENED):
            return False
        # An experiment that waits for no kind is one that follows up failures.
        follow_ups = [each for each in self.experiments if not each.after]
        is_followed_up = any(each.answers_to(scenario.name) for each in follow_ups for scenario in self.to_come)
        return is_followed_up or not self.kinds.isdisjoint((Kind.ORDINARY, Kind.RESEEDED))


def wanted_retries(so_far: SoFar) -> list[Scenario]:
    """All that the rules would play now. They name one retry at a time, so each is taken as planned in turn."""
    wanted: dict[str, Scenario] = {}
    while (retry := next_retry(so_far)) and (new := _by_name(retry.scenarios)).keys() - wanted.keys():
        wanted |= new
        attempts = [episode for episode in so_far.attempts if episode.name not in new]
        so_far = replace(so_far, attempts=attempts, scenarios={**so_far.scenarios, **new})
    return list(wanted.values())


def _by_name(scenarios: Iterable[Scenario]) -> dict[str, Scenario]:
    return {scenario.name: scenario for scenario in scenarios}
