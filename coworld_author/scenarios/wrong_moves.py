"""Real actions with one thing changed."""

from collections.abc import Iterator

from coworld_author.harness.experiment import Experiment
from coworld_author.scenarios.maker import ScenarioMaker


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    yield from ()
