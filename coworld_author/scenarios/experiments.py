"""The experiments that certification plays."""

from coworld_author.harness.experiment import Experiment
from coworld_author.scenarios import (
    exploring,
    model_faults,
    model_pace,
    model_retired,
    other_replies,
    recording,
    scores,
    seat_page,
    secrets,
    wrong_moves,
)
from coworld_author.scenarios.maker import ScenarioMaker


def all_experiments(maker: ScenarioMaker) -> list[Experiment]:
    modules = (
        recording,
        seat_page,
        wrong_moves,
        scores,
        secrets,
        model_faults,
        model_retired,
        model_pace,
        other_replies,
        exploring,
    )
    return [experiment for module in modules for experiment in module.experiments(maker)]
