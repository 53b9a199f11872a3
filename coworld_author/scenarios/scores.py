"""Episodes that show whether scores belong to their seats."""

from collections.abc import Iterator

from coworld_author.harness.experiment import Experiment
from coworld_author.scenarios.maker import ScenarioMaker


def experiments(maker: ScenarioMaker) -> Iterator[Experiment]:
    yield from ()
