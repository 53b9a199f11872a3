"""More seeds in every certification, and with `--explore` new seeds, configs and mutations for as long as was asked."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment, SoFar
from coworld_author.harness.scenario import Scenario, core_count
from coworld_author.scenarios.config_trials import CONFIG, ConfigTrials, Trial
from coworld_author.scenarios.maker import Planned, ScenarioMaker
from coworld_author.scenarios.more_seeds import named_seeds, seed_experiments, seed_scenario
from coworld_author.scenarios.recording import RECORDED
from coworld_author.scenarios.stopping import PlayFor
from coworld_author.scenarios.variants import WHOLE, unexplained_variant
from coworld_author.scenarios.wrong_moves import explored_moves

EXPLORED_KINDS = frozenset({Kind.MORE_SEEDS, Kind.EXPLORED, Kind.WRONG_MOVES})

# Each leaves a folder of evidence, and a row in the report.
_MOST_OF_A_SORT = 500
_DRAWS_TO_FIND_A_NEW_ONE = 50
_GRACE_SECONDS = 10.0
_FOR_MOVES = (*RECORDED, Kind.SHRINKING)
_NAMED_MOVES = re.compile(r"explore-moves-([1-9][0-9]{0,5})")
_NAMED_RETRY = re.compile(r"same-actions-[1-3]|unseeded-[3-6]|league-trial-(?:other|(?:unseeded-)?[12])")
_FOR_RETRIES = (Kind.SEEDED, Kind.RESEEDED, Kind.UNSEEDED)

_Draw = Callable[[SoFar, int], Scenario | None]


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    trials = ConfigTrials(maker)
    yield Experiment(
        WHOLE, (Kind.VARIANT,), partial(unexplained_variant, maker), after=(Kind.VARIANT, Kind.ORDINARY), why_not=""
    )
    yield from seed_experiments(maker)
    yield Experiment(CONFIG, (Kind.EXPLORED,), trials.shrinking, after=(Kind.ORDINARY,), why_not="")
    if not maker.options.explore_seconds:
        return
    clock = _Clock(maker.options.explore_seconds)
    if maker.can_seed:
        seeds = _Explorer(clock, partial(_seed, maker, clock))
        yield Experiment("explored-seeds", (Kind.MORE_SEEDS,), seeds, after=(Kind.ORDINARY,), why_not="")
    configs = _Explorer(clock, lambda _, number: trials.scenario(Trial(number)), new_configs=True)
    yield Experiment("explored-configs", (Kind.EXPLORED,), configs, after=(Kind.ORDINARY,), why_not="")
    if not maker.manifest.game_hosted:
        moves = _Explorer(clock, partial(explored_moves, maker))
        yield Experiment("explored-moves", (Kind.WRONG_MOVES,), moves, after=_FOR_MOVES, why_not="")


def asked_for(maker: ScenarioMaker, names: Sequence[str]) -> list[Planned | Experiment]:
    """The seeds, configs and random moves that `--scenario` names, and why there will be no others."""
    planned: list[Planned | Experiment] = [*named_seeds(maker, names), *ConfigTrials(maker).named(names)]
    for match in filter(None, map(_NAMED_MOVES.fullmatch, names)):
        planned.append(Experiment(match[0], (Kind.WRONG_MOVES,), partial(_moves, maker, int(match[1])), _FOR_MOVES))
    if maker.can_seed:
        # The rules for retries add these, once they have the episodes that call for them.
        retries = filter(_NAMED_RETRY.fullmatch, names)
        planned += [Experiment(name, (), lambda _: (), _FOR_RETRIES, why_not="") for name in retries]
    else:
        reason = "The game takes no seed."
        planned.append(Unplayed(name="more-seeds", kinds=[Kind.MORE_SEEDS], reason=reason, applies=False))
    return planned


def _moves(maker: ScenarioMaker, number: int, so_far: SoFar) -> Iterator[Scenario]:
    if scenario := explored_moves(maker, so_far, number):
        yield scenario


class _Clock:
    """Starts when the usual episodes are over, but for a variant that is still on its way to its end."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began: float | None = None

    @property
    def left(self) -> float:
        return 0.0 if self._began is None else self._began + self._seconds - time.monotonic()

    def is_running(self, so_far: SoFar) -> bool:
        others_are_over = all(Kind.VARIANT in so_far.scenarios[name].kinds for name in so_far.pending)
        if self._began is None and others_are_over and so_far.finished(Kind.ORDINARY):
            self._began = time.monotonic()
        return self.left > 0 and so_far.time_left > _GRACE_SECONDS


class _Explorer:
    """Keeps a few episodes of one sort in play. The draws are numbered, so each run makes the same ones in order."""

    def __init__(self, clock: _Clock, draw: _Draw, *, new_configs: bool = False) -> None:
        self._clock, self._draw, self._new_configs = clock, draw, new_configs
        self._drawn = 0
        self._planned: dict[str, Scenario] = {}

    def __call__(self, so_far: SoFar) -> Iterator[Scenario]:
        if not self._clock.is_running(so_far):
            return
        for _ in range(core_count() - sum(name in self._planned for name in so_far.pending)):
            if len(self._planned) < _MOST_OF_A_SORT and (scenario := self._next(so_far)):
                self._planned[scenario.name] = scenario
                yield scenario

    def _next(self, so_far: SoFar) -> Scenario | None:
        for _ in range(_DRAWS_TO_FIND_A_NEW_ONE):
            self._drawn += 1
            scenario = self._draw(so_far, self._drawn)
            if scenario is None or scenario.name in so_far.scenarios or scenario.name in self._planned:
                continue
            played = ((each.config, len(each.seats)) for each in self._planned.values())
            if not (self._new_configs and (scenario.config, len(scenario.seats)) in played):
                return scenario
        return None


def _seed(maker: ScenarioMaker, clock: _Clock, so_far: SoFar, number: int) -> Scenario | None:
    config = maker.editor.with_own_seed(maker.fixture, maker.size, f"explored-{number}")
    scenario = seed_scenario(maker, maker.profile.seed_of(config))
    return scenario and replace(scenario, behaviours=(*scenario.behaviours, PlayFor(clock.left + _GRACE_SECONDS, 3)))
