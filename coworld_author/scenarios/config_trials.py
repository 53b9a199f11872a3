"""Configs that the schema allows and no variant has, and the shrinking of one that fails."""

import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from coworld_author.analysis.config_faults import config_failure
from coworld_author.analysis.seed_faults import Failure
from coworld_author.errors import UsageError
from coworld_author.evidence.terms import Kind
from coworld_author.harness.experiment import SoFar
from coworld_author.harness.scenario import Scenario
from coworld_author.manifest.game_schemas import resolved
from coworld_author.manifest.seats import seat_bounds
from coworld_author.manifest.text import quoted
from coworld_author.scenarios.configs import Config, replaced
from coworld_author.scenarios.maker import ScenarioMaker
from coworld_author.scenarios.stopping import PlayFor
from coworld_author.scenarios.variants import LARGEST_ROSTER

CONFIG = "config"

_NAMED = re.compile(rf"{CONFIG}-([0-9]{{1,6}})((?:-k[0-9](?:vn?[0-9]{{1,15}})?)*)(-again)?")
_KEPT = re.compile(r"-k([0-9])(?:v(n?[0-9]+))?")
_SEATS = ("tokens",)
_DEEPEST = 3
_MOST_CHANGES = 3
_MOST_CHOICES = 12
_HALVINGS = 10
_MOST_SHRUNK = 5
_PLAY_SECONDS = 20.0
_FIXTURES_LONG = 3
# Past this many times the largest value that the manifest uses, a bound is a formality, and would only fill memory.
_LARGEST_FACTOR = 100

_Path = tuple[str, ...]
_LEFT_OUT = object()


@dataclass(frozen=True)
class Trial:
    """A drawn set of changes to the fixture, or a part of it. Its name is enough to make it again."""

    number: int
    kept: tuple[tuple[int, int | None], ...] = ()
    """Which of the changes, each with a whole number to stand for the drawn value. Empty for all, as drawn."""
    again: bool = False

    @property
    def name(self) -> str:
        parts = (f"-k{index}" + ("" if value is None else f"v{value}".replace("-", "n")) for index, value in self.kept)
        return f"{CONFIG}-{self.number}{''.join(parts)}{'-again' if self.again else ''}"

    @classmethod
    def named(cls, name: str) -> "Trial | None":
        if not (match := _NAMED.fullmatch(name)):
            return None
        kept = (
            (int(index), int(value.replace("n", "-")) if value else None) for index, value in _KEPT.findall(match[2])
        )
        return cls(int(match[1]), tuple(kept), bool(match[3]))


class ConfigTrials:
    """All keep the fixture's seed, so that the ordinary episode is their control."""

    def __init__(self, maker: ScenarioMaker) -> None:
        self._maker = maker
        self._made: dict[Trial, Scenario | None] = {}

    @cached_property
    def _choices(self) -> dict[_Path, list[Any]]:
        """Waits stay as they are, since a short one would let load decide. Free text may name an outside host."""
        maker, profile, root = self._maker, self._maker.profile, self._maker.manifest.game.config_schema
        fixed = {"tokens", "players", profile.seed_key.value, profile.join_window_key.value}
        fixed |= {*profile.waits.value, *profile.seat_count_keys.value}
        configs = [maker.fixture, *(variant.game_config for variant in maker.manifest.variants)]
        choices = {
            path: _values_for(schema, [_value_at(config, path) for config in configs])
            for path, schema in _properties(root, root)
            if ".".join(path) not in fixed and path[0] not in fixed
        }
        fewest, most = seat_bounds(maker.manifest)
        sizes = [size for size in range(max(1, fewest), min(most, LARGEST_ROSTER) + 1) if size != maker.size]
        return {path: values for path, values in (choices | {_SEATS: sizes}).items() if values}

    def _drawn(self, number: int) -> list[tuple[_Path, Any]]:
        dice = random.Random(number)
        paths = dice.sample(list(self._choices), min(len(self._choices), dice.randint(1, _MOST_CHANGES)))
        return [(path, dice.choice(self._choices[path])) for path in paths]

    def scenario(self, trial: Trial) -> Scenario | None:
        """None if the schema does not allow it."""
        if trial not in self._made:
            self._made[trial] = self._make(trial)
        return self._made[trial]

    def _make(self, trial: Trial) -> Scenario | None:
        maker, changes = self._maker, self._drawn(trial.number)
        if not changes or any(index >= len(changes) for index, _ in trial.kept):
            return None
        changes = [(changes[i][0], changes[i][1] if value is None else value) for i, value in trial.kept] or changes
        size = dict(changes).get(_SEATS, maker.size)
        if not 0 < size <= max(LARGEST_ROSTER, maker.size):
            return None
        config = maker.fixture if size == maker.size else maker.editor.resized(maker.fixture, maker.size, size)
        for path, value in changes:
            if config is not None and path != _SEATS:
                config = _without(config, path) if value is _LEFT_OUT else replaced(config, path, value)
        if config is None or not maker.editor.fits(config, size):
            return None
        purpose = "The fixture with " + ", ".join(_change_text(path, value) for path, value in changes)
        playing = PlayFor(_PLAY_SECONDS, _FIXTURES_LONG)
        return maker.scenario(trial.name, [Kind.EXPLORED], purpose, playing, config=config, size=size)

    def named(self, names: Sequence[str]) -> Iterator[Scenario]:
        for name in dict.fromkeys(names):
            if name == CONFIG or name.startswith(f"{CONFIG}-"):
                scenario = self.scenario(trial) if (trial := Trial.named(name)) else None
                if scenario is None or scenario.name != name:
                    remedy = "Give a name that --explore printed for this manifest, or explore again."
                    raise UsageError(f"This game has no scenario named {name!r}.", remedy)
                yield scenario

    def shrinking(self, so_far: SoFar) -> Iterator[Scenario]:
        """The first trial that fails in each way is shrunk, one episode at a time."""
        failures = {
            episode.name: config_failure(self._maker.manifest, episode) for episode in so_far.ended(Kind.EXPLORED)
        }
        firsts: dict[Failure, Trial] = {}
        for name, failure in failures.items():
            if failure and (trial := Trial.named(name)) and all(trial.number != t.number for t in firsts.values()):
                firsts.setdefault(failure, replace(trial, again=False))
        for failure, trial in list(firsts.items())[:_MOST_SHRUNK] if so_far.time_left > 0 else ():
            if scenario := self._next_try(trial, {name: found == failure for name, found in failures.items()}):
                yield scenario

    def _next_try(self, trial: Trial, fails: Mapping[str, bool]) -> Scenario | None:
        """Leaves out one change after another, moves each number back towards the fixture's, and plays that twice."""
        drawn = self._drawn(trial.number)
        kept = dict(trial.kept) or dict.fromkeys(range(len(drawn)))

        def unplayed(changes: Mapping[int, int | None]) -> tuple[Trial, Scenario | None]:
            smaller = Trial(trial.number, tuple(changes.items()))
            return smaller, None if smaller.name in fails else self.scenario(smaller)

        for index in list(kept):
            if fewer := {other: value for other, value in kept.items() if other != index}:
                smaller, scenario = unplayed(fewer)
                if scenario:
                    return scenario
                if fails.get(smaller.name):
                    trial, kept = smaller, fewer
        for index, given in list(kept.items()):
            path, value = drawn[index]
            bad = value if given is None else given
            good = self._maker.size if path == _SEATS else _value_at(self._maker.fixture, path)
            for _ in range(_HALVINGS):
                if not (type(good) is type(bad) is int and abs(good - bad) > 1):
                    break
                smaller, scenario = unplayed({**kept, index: (middle := (good + bad) // 2)})
                if scenario:
                    return scenario
                if fails.get(smaller.name):
                    trial, kept, bad = smaller, dict(smaller.kept), middle
                else:
                    good = middle
        return self.scenario(replace(trial, again=True))


def _properties(root: Config, schema: Config, path: _Path = ()) -> Iterator[tuple[_Path, Config]]:
    properties = resolved(root, schema).get("properties")
    for name, inner in properties.items() if isinstance(properties, dict) else ():
        if isinstance(inner, dict) and "properties" in resolved(root, inner):
            yield from _properties(root, inner, (*path, name)) if len(path) + 1 < _DEEPEST else ()
        elif isinstance(inner, dict):
            yield (*path, name), resolved(root, inner)


def _value_at(config: Any, path: _Path) -> Any:
    for name in path:
        config = config.get(name, _LEFT_OUT) if isinstance(config, dict) else _LEFT_OUT
    return config


def _without(config: Config, path: _Path) -> Config:
    first, *rest = path
    others = {name: value for name, value in config.items() if name != first}
    return {**config, first: _without(config[first], tuple(rest))} if rest else others


def _values_for(schema: Config, used: list[Any]) -> list[Any]:
    """`used` holds the fixture's value, and then each variant's."""
    values, kinds = [*used[1:], _LEFT_OUT], schema.get("type", ())
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if isinstance(options := schema.get("enum"), list):
        values += options[:_MOST_CHOICES]
    elif "boolean" in kinds:
        values += [True, False]
    elif "integer" in kinds or "number" in kinds:
        values += _numbers_for(schema, [*used, schema.get("default")], whole="number" not in kinds)
    elif "array" in kinds and isinstance(used[0], list):
        values += [[], used[0][:1], used[0][::-1]]
    return [value for at, value in enumerate(values) if value != used[0] and value not in values[:at]]


def _numbers_for(schema: Config, used: list[Any], *, whole: bool) -> list[float]:
    def bound(inclusive: str, exclusive: str, inwards: int) -> float | None:
        if type(beyond := schema.get(exclusive)) in (int, float):
            return float(beyond or 0) + inwards * (1 if whole else 0.001)
        return schema.get(inclusive) if type(schema.get(inclusive)) in (int, float) else None

    usual = [value for value in used if type(value) in (int, float) and abs(value) < 1e12] or [10]
    least, most = bound("minimum", "exclusiveMinimum", 1), bound("maximum", "exclusiveMaximum", -1)
    ceiling = _LARGEST_FACTOR * max(10, *map(abs, usual))
    # Nobody writes a negative count because a schema forgot its minimum.
    low = min(0, *usual) if least is None else max(least, -ceiling)
    high = 4 * max(1, *usual) if most is None else min(most, ceiling)
    near = [low, low + 1, high - 1, high, (low + high) / 2, 0, usual[0] - 1, usual[0] + 1, 2 * usual[0]]
    return [math.floor(value) if whole else value for value in near if low <= value <= high and math.isfinite(value)]


def _change_text(path: _Path, value: Any) -> str:
    if path == _SEATS:
        return f"{value} seats"
    return f"no {'.'.join(path)}" if value is _LEFT_OUT else f"{'.'.join(path)} = {quoted(value)}"
