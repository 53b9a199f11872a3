"""Edits a game's config for a scenario, never beyond what its schema allows."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice, product
from typing import Any

from coworld_author.evidence.study import Seeds
from coworld_author.manifest.game_schemas import config_errors, property_schema, resolved
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import declares_names, with_names
from coworld_author.profile import GameProfile

Config = dict[str, Any]

_LARGEST_SEED = 2**31 - 1

# Hosted names are long, punctuated and in any script. The first is used twice, so that one gets " (2)".
HOSTED_NAMES = (
    "潮騒の探検家 v2 «ünïcödé» 🦀 (Owner 山と海の研究室)",
    "潮騒の探検家 v2 «ünïcödé» 🦀 (Owner 山と海の研究室)",
    'it\'s-a "bot" <b>&; 100%/{x} (Owner Very-Long-Team-Name)',
    "مستكشف_الصحراء.7 (Owner Ωμέγα)",
)


class ConfigEditor:
    def __init__(self, manifest: Manifest, profile: GameProfile) -> None:
        self._manifest, self._profile = manifest, profile

    def fits(self, config: Config, seats: int) -> bool:
        return not config_errors(self._manifest, config, seats)

    def _first_fit(self, config: Config, seats: int, key: str, values: Iterable[Any]) -> Config | None:
        return next((edited for value in values if self.fits(edited := {**config, key: value}, seats)), None)

    def with_seed(self, config: Config, seats: int, candidates: Sequence[int]) -> Config | None:
        if not self._profile.has_seed.value:
            return None
        return self._first_fit(config, seats, self._profile.seed_key.value, [*candidates, *map(str, candidates)])

    def with_own_seed(self, config: Config, seats: int, label: str) -> Config:
        """A seed that follows from the label alone, spread as evenly as the platform's. Unchanged if none fits."""
        seeds = self.seeds(config, seats)
        return (seeds and self.with_seed(config, seats, [seeds.drawn(label)])) or config

    def seeds(self, config: Config, seats: int) -> Seeds | None:
        """The widest range of seeds of which both ends fit."""
        key = self._profile.seed_key.value
        schema = self._schema_at([key])
        least, most = (
            schema.get(bound) if type(schema.get(bound)) is int else None for bound in ("minimum", "maximum")
        )
        # Zero and below often mean "draw one yourself".
        low = max(1, least or 1)
        high = max(low, min(_LARGEST_SEED, most or _LARGEST_SEED))
        listed = [value for value in schema.get("enum", ()) if type(value) is int]
        ranges = [(low, high - low + 1), *((1, count) for count in (999_999, 9_999, 99))]
        for as_text, (lowest, count) in product((False, True), ranges) if self._profile.has_seed.value else ():
            seeds = Seeds(key=key, lowest=lowest, count=count, listed=listed, as_text=as_text)
            ends = listed[:1] or (lowest, lowest + count - 1)
            if all(self.fits({**config, **seeds.field(seed)}, seats) for seed in ends):
                return seeds
        return None

    def with_window(self, config: Config, seats: int, seconds: float) -> Config:
        """Set the join window as near to `seconds` as the schema allows; unchanged when there is no key for it."""
        key = self._profile.join_window_key.value
        return config if key is None else self.with_wait(config, seats, key, seconds)

    def with_shorter_waits(self, config: Config, seats: int, shorter: Callable[[float], float]) -> Config:
        """Set each wait but the join window as near to `shorter(its seconds)` as the schema allows."""
        for key, seconds in self._profile.other_waits(config).items():
            if 0 < shorter(seconds) < seconds:
                config = self.with_wait(config, seats, key, shorter(seconds))
        return config

    def with_wait(self, config: Config, seats: int, key: str, seconds: float) -> Config:
        if (per_second := self._profile.per_second(key)) is None:
            return config
        path, wanted = [key] if key in config else key.split("."), math.ceil(seconds * per_second)
        schema = self._schema_at(path)
        choices = [schema.get("minimum"), schema.get("maximum"), *schema.get("enum", ())]
        if isinstance(above := schema.get("exclusiveMinimum"), int | float):
            choices.append(math.floor(above) + 1)
        if isinstance(step := schema.get("multipleOf"), int | float) and step > 0:
            choices.append(math.ceil(wanted / step) * step)
        # Zero may mean "for ever".
        numbers = [choice for choice in choices if isinstance(choice, int | float) and choice > 0]
        nearest = sorted(numbers, key=lambda number: abs(number - wanted))
        edits = (replaced(config, path, value) for value in (wanted, *nearest[:1]))
        return next((edited for edited in edits if self.fits(edited, seats)), config)

    def _schema_at(self, path: Sequence[str]) -> dict[str, Any]:
        root = self._manifest.game.config_schema
        schema = property_schema(root, path[0]) or {}
        for name in path[1:]:
            inner = schema.get("properties", {}).get(name)
            schema = resolved(root, inner) if isinstance(inner, dict) else {}
        return schema

    def with_hosted_names(self, config: Config, seats: int) -> Config | None:
        if not declares_names(self._manifest):
            return None
        named = with_names(self._manifest, config, list(islice(cycle(HOSTED_NAMES), seats)))
        return named if self.fits(named, seats) else None

    def resized(self, config: Config, seats: int, wanted: int) -> Config | None:
        """A config for another number of seats, with the counts and per-seat lists that follow it."""
        counts = {
            key: wanted
            for key, value in config.items()
            if key in self._profile.seat_count_keys.value and type(value) is int and value == seats
        }
        lists = {
            key: list(islice(cycle(value), wanted))
            for key, value in config.items()
            if key in self._profile.seat_count_keys.value and isinstance(value, list) and len(value) == seats
        }
        names = [f"Seat {slot}" for slot in range(wanted)]
        edited = with_names(self._manifest, {**config, **counts, **lists}, names)
        return edited if self.fits(edited, wanted) else None


def replaced(config: Config, path: Sequence[str], value: object) -> Config:
    first, *rest = path
    inner = config.get(first)
    return {**config, first: replaced(inner if isinstance(inner, dict) else {}, rest, value) if rest else value}
