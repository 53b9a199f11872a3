"""Edits a game's config for a scenario, never beyond what its schema allows."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from typing import Any

from coworld_author.manifest.game_schemas import config_errors, property_schema
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import declares_names, with_names
from coworld_author.manifest.settings import GameSettings
from coworld_author.manifest.waits import join_window

Config = dict[str, Any]

# Hosted names are long, punctuated and in any script. The first is used twice, so that one gets " (2)".
HOSTED_NAMES = (
    "潮騒の探検家 v2 «ünïcödé» 🦀 (Owner 山と海の研究室)",
    "潮騒の探検家 v2 «ünïcödé» 🦀 (Owner 山と海の研究室)",
    'it\'s-a "bot" <b>&; 100%/{x} (Owner Very-Long-Team-Name)',
    "مستكشف_الصحراء.7 (Owner Ωμέγα)",
)

_SEAT_COUNT_KEY = re.compile(r"(num_?|n_?|min_?|max_?)?(seats|agents|players|slots)|(seat|agent|player)_?count", re.I)


class ConfigEditor:
    def __init__(self, manifest: Manifest, hints: GameSettings) -> None:
        self._manifest, self._hints = manifest, hints
        self.seed_key = hints.seed_key

    def fits(self, config: Config, seats: int) -> bool:
        return not config_errors(self._manifest, config, seats)

    def _first_fit(self, config: Config, seats: int, key: str, values: Iterable[Any]) -> Config | None:
        return next((edited for value in values if self.fits(edited := {**config, key: value}, seats)), None)

    @property
    def has_seed(self) -> bool:
        manifest = self._manifest
        configs = [manifest.certification.game_config, *(variant.game_config for variant in manifest.variants)]
        declared = property_schema(manifest.game.config_schema, self.seed_key)
        return declared is not None or any(self.seed_key in config for config in configs)

    def with_seed(self, config: Config, seats: int, candidates: Sequence[int]) -> Config | None:
        if not self.has_seed:
            return None
        return self._first_fit(config, seats, self.seed_key, [*candidates, *map(str, candidates)])

    def seed_of(self, config: Config) -> int | None:
        seed = config.get(self.seed_key)
        if isinstance(seed, str) and seed.isascii() and seed.isdigit() and len(seed) < 20:
            return int(seed)
        return seed if type(seed) is int else None

    def window_seconds(self, config: Config) -> float | None:
        window = join_window(self._manifest, config, self._hints.join_window_key)
        return window.seconds if window else None

    def has_window(self, config: Config) -> bool:
        return join_window(self._manifest, config, self._hints.join_window_key) is not None

    def with_window(self, config: Config, seats: int, seconds: float) -> Config:
        """Set the join window as near to `seconds` as the schema allows; unchanged when there is no key for it."""
        window = join_window(self._manifest, config, self._hints.join_window_key)
        if window is None or window.per_second is None:
            return config
        wanted = math.ceil(seconds * window.per_second)
        schema = property_schema(self._manifest.game.config_schema, window.key) or {}
        bounds = [schema.get(key) for key in ("minimum", "maximum")]
        nearest = sorted((bound for bound in bounds if isinstance(bound, int | float)), key=lambda n: abs(n - wanted))
        return self._first_fit(config, seats, window.key, [wanted, *nearest[:1]]) or config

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
            if _SEAT_COUNT_KEY.fullmatch(key) and type(value) is int and value == seats
        }
        lists = {
            key: list(islice(cycle(value), wanted))
            for key, value in config.items()
            if _SEAT_COUNT_KEY.fullmatch(key) and isinstance(value, list) and len(value) == seats
        }
        names = [f"Seat {slot}" for slot in range(wanted)]
        edited = with_names(self._manifest, {**config, **counts, **lists}, names)
        return edited if self.fits(edited, wanted) else None
