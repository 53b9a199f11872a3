"""Picks, from all that could be played, what a command line asks for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from coworld_author.errors import UsageError
from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import Experiment
from coworld_author.harness.scenario import Scenario
from coworld_author.manifest.spelling import closest

Entry = Scenario | Unplayed | Experiment

_NARROWED = re.compile(r"shrinking-(.+)-(?:control|[0-9]+[a-h])")


@dataclass(frozen=True)
class Chosen:
    scenarios: list[Scenario]
    experiments: list[Experiment]
    unplayed: list[Unplayed]


def choose(entries: Sequence[Entry], names: Sequence[str], kinds: Collection[Kind]) -> Chosen:
    """Those that were named, or else those of these kinds; and those that their experiments are made from."""

    def is_wanted(entry: Entry, sources: set[Kind]) -> bool:
        if names:
            return any(_answers_to(entry, name) for name in names) or not sources.isdisjoint(entry.kinds)
        return not sources.union(kinds).isdisjoint(entry.kinds)

    sources = set[Kind]()
    while True:
        chosen = [entry for entry in entries if is_wanted(entry, sources)]
        experiments = [entry for entry in chosen if isinstance(entry, Experiment)]
        if (read := {kind for experiment in experiments for kind in experiment.after}) <= sources:
            scenarios = [entry for entry in chosen if isinstance(entry, Scenario)]
            return Chosen(scenarios, experiments, [entry for entry in chosen if isinstance(entry, Unplayed)])
        sources |= read


def origin_of(name: str) -> str:
    """An episode that follows from another's failure is played by playing that one."""
    narrowed = _NARROWED.fullmatch(name)
    origin = narrowed[1] if narrowed else name
    return origin.removesuffix("-with-players") if origin.startswith("explore-moves-") else origin


def require_known_names(entries: Sequence[Entry], names: Sequence[str]) -> None:
    known = [entry.name for entry in entries]
    for name in names:
        if not any(_answers_to(entry, name) for entry in entries):
            remedy = f"Did you mean {meant}?" if (meant := closest(name, known)) else f"It has: {', '.join(known)}."
            raise UsageError(f"This game has no scenario named {name!r}.", remedy)


def _answers_to(entry: Entry, name: str) -> bool:
    return entry.answers_to(name) if isinstance(entry, Experiment) else entry.name == name
