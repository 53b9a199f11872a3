"""The scenarios that certification plays."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.scenario import OFFICIAL, Behaviour, Scenario, Seat
from coworld_author.manifest.model import Manifest, Variant
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.seats import seat_bounds, seat_count
from coworld_author.manifest.text import counted
from coworld_author.profile import HOSTED_JOIN_SECONDS, GameProfile
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.configs import Config, ConfigEditor

Planned = Scenario | Unplayed

LARGEST_ROSTER = 32
# Long enough to be recognised in a frame, and unlike a clock reading. Narrow schemas get the later ones.
_SEEDS = (731_904_562, 731_904, 7_319, 73, 1)
_OTHER_SEEDS = (418_265_937, 418_265, 4_182, 41, 2)
_RECOGNISABLE_SEED = 100_000
# A fixture's short window would lose seats to our own load, not to the game.
_ROOMY_WINDOW_SECONDS = 60.0

_BROKEN_FILES = {Role.EMPTY_FILE: (b"", "empty"), Role.GARBAGE_FILE: (do.GARBAGE, "random bytes")}


def bundled_seat(player: Player, package: Path) -> Seat:
    return Seat(player, package / player.file if player.file else None)


def fixture_seats(manifest: Manifest, package: Path, count: int | None = None) -> tuple[Seat, ...]:
    """The fixture's seats, repeated or cut to fill another roster."""
    players = {player.id: player for player in manifest.player}
    seats = [bundled_seat(players[seat.player_id], package) for seat in manifest.certification.players]
    return tuple(islice(cycle(seats), count or len(seats)))


def smoke_scenario(manifest: Manifest, package: Path) -> Scenario:
    config, seats = manifest.certification.game_config, fixture_seats(manifest, package)
    return Scenario("smoke", (Kind.SMOKE,), "The official certification episode", config, seats, OFFICIAL)


class HostedPlan:
    """The scenarios that stand for hosted play, those that take longest first."""

    def __init__(self, manifest: Manifest, package: Path, profile: GameProfile, timeout: float) -> None:
        self._manifest, self._package, self._profile, self._timeout = manifest, package, profile, timeout
        self._editor = ConfigEditor(manifest, profile)
        self._size = len(manifest.certification.players)
        self._fixture = self._prepared(manifest.certification.game_config, self._size)

    def plan(self) -> list[Planned]:
        broken = self._broken_files() if self._manifest.game_hosted else self._broken_seats()
        doors = self._scenario(
            "doors", [Kind.DOORS], "Routes and tokens are tried with no player seated", do.TryDoors()
        )
        league, rosters = self._sharing_the_fixture(self._league(), list(self._rosters()))
        planned = [league, *broken, *self._seeds(), *rosters, *self._other_variants(), doors]
        return sorted(planned, key=lambda entry: (Kind.LATE not in entry.kinds, Kind.ABSENT not in entry.kinds))

    def _sharing_the_fixture(self, league: Planned, rosters: list[Planned]) -> tuple[Planned, list[Planned]]:
        """A first variant that is the fixture over again is played once, under hosted names."""
        twin = next((roster for roster in rosters if roster.name == f"roster-{self._size}"), None)
        if not (isinstance(league, Scenario) and isinstance(twin, Scenario)):
            return league, rosters
        if league.config != self._fixture or len(league.seats) != self._size:
            return league, rosters
        shared = replace(twin, kinds=(*twin.kinds, *league.kinds), variant=league.variant)
        return shared, [roster for roster in rosters if roster is not twin]

    def _prepared(self, config: Config, size: int) -> Config:
        config = self._editor.with_seed(config, size, _SEEDS) or config
        window = self._profile.join_seconds(config)
        if window is not None and window < _ROOMY_WINDOW_SECONDS:
            return self._editor.with_window(config, size, _ROOMY_WINDOW_SECONDS)
        return config

    def _scenario(
        self,
        name: str,
        kinds: Sequence[Kind],
        purpose: str,
        *behaviours: Behaviour,
        config: Config | None = None,
        size: int | None = None,
        **labels: Any,
    ) -> Scenario:
        config, seats = self._fixture if config is None else config, fixture_seats(self._manifest, self._package, size)
        if (seed := self._profile.seed_of(config)) in (*_SEEDS, *_OTHER_SEEDS) and (seed or 0) >= _RECOGNISABLE_SEED:
            behaviours += (do.WatchSeed(),)
        return Scenario(name, tuple(kinds), purpose, config, seats, behaviours=behaviours, **labels)

    def _broken_files(self) -> Iterator[Planned]:
        for role, (content, what) in _BROKEN_FILES.items():
            purpose = f"One seat's player file is {what}"
            yield self._scenario(role.value, [Kind.BAD_FILE], purpose, do.BadFile(role, content))

    def _broken_seats(self) -> Iterator[Planned]:
        if (window := self._profile.join_seconds(self._fixture)) is not None:
            allowed = window / 4
        else:
            # A window in units that we cannot read may be a short one.
            allowed = 1.0 if self._profile.join_window_key.value else HOSTED_JOIN_SECONDS
        late = do.Late(min(self._timeout / 5, allowed))
        yield self._scenario("late-seat", [Kind.LATE], "Seats join in reverse order, and the first one late", late)
        short = self._editor.with_window(self._fixture, self._size, min(6.0, self._timeout) + self._size)
        yield self._scenario("absent-seat", [Kind.ABSENT], "One seat never connects", do.Absent(), config=short)
        # In some games the join window is also the deadline for a seat's first action.
        longer = self._editor.with_window(self._fixture, self._size, min(20.0, 2 * self._timeout) + self._size)
        for kind, (behaviour, purpose) in do.BROKEN_SEATS.items():
            yield self._scenario(f"{kind}-seat", [kind], purpose, behaviour, config=longer)

    def _seeds(self) -> Iterator[Planned]:
        editor, fixture, key = self._editor, self._fixture, self._profile.seed_key.value
        other = editor.with_seed(fixture, self._size, _OTHER_SEEDS)
        outage = "Every call to the model is throttled"
        if other is None or self._profile.seed_of(fixture) not in _SEEDS:
            yield self._scenario("model-outage", [Kind.OUTAGE, Kind.ORDINARY], outage, do.ModelOutage())
            reason = (
                f"The config schema takes no number as `{key}`."
                if self._profile.has_seed.value
                else f"The game's config has no `{key}`; `[game] seed_key` in the settings names another."
            )
            yield Unplayed(
                name="seeds", kinds=[Kind.SEEDED, Kind.RESEEDED, Kind.UNSEEDED], reason=reason, applies=False
            )
            return
        yield self._scenario("seeded-1", [Kind.SEEDED, Kind.ORDINARY], "A fixed seed")
        yield self._scenario("seeded-2", [Kind.SEEDED], "The same seed again")
        yield self._scenario("other-seed", [Kind.RESEEDED], "Another seed", do.HoldActions(), config=other)
        unseeded = {name: value for name, value in fixture.items() if name != key}
        may_omit = editor.fits(unseeded, self._size)
        if may_omit:
            for number in (1, 2):
                yield self._scenario(f"unseeded-{number}", [Kind.UNSEEDED], "No seed", config=unseeded)
            kinds = [Kind.OUTAGE, Kind.UNSEEDED]
            yield self._scenario("model-outage", kinds, f"{outage}; no seed", do.ModelOutage(), config=unseeded)
        else:
            yield self._scenario("model-outage", [Kind.OUTAGE], outage, do.ModelOutage())
        # Games spell "random" as 0, -1 or a magic number, and the league's variant shows this game's spelling.
        league = self._manifest.variants[0].game_config
        spelled = {**fixture, key: league.get(key)}
        if key in league and editor.fits(spelled, self._size):
            purpose = "The league variant's seed"
            for number in (1, 2):
                yield self._scenario(f"league-seed-{number}", [Kind.UNSEEDED], purpose, config=spelled)
        elif not may_omit:
            yield Unplayed(name="unseeded", kinds=[Kind.UNSEEDED], reason="The schema requires a seed.", applies=False)

    def _size_of(self, variant: Variant) -> int:
        return seat_count(self._manifest, variant.game_config) or self._size

    def _variant(self, variant: Variant, kinds: list[Kind], purpose: str, *behaviours: Behaviour) -> Planned:
        index = self._manifest.variants.index(variant)
        stem = re.sub(r"[^a-z0-9]+", "-", variant.id.lower()).strip("-")[:40]
        name = f"variant-{stem}" if stem == variant.id else f"variant.{index}-{stem}".rstrip("-")
        size = self._size_of(variant)
        if not self._editor.fits(variant.game_config, size):
            reason = f"The config of variant {variant.id!r} does not fit its schema for {size} seats."
            return Unplayed(name=name, kinds=kinds, reason=reason)
        config = self._prepared(variant.game_config, size)
        return self._scenario(name, kinds, purpose, *behaviours, config=config, size=size, variant=variant.id)

    def _league(self) -> Planned:
        variant = self._manifest.variants[0]
        return self._variant(variant, [Kind.VARIANT, Kind.LEAGUE], f"The first variant, {variant.id}, played through")

    def _other_variants(self) -> Iterator[Planned]:
        for variant in self._manifest.variants[1:]:
            purpose = f"Variant {variant.id}, to its first frame"
            yield self._variant(variant, [Kind.VARIANT], purpose, do.FirstFrameOnly())

    def _rosters(self) -> Iterator[Planned]:
        fewest, most = seat_bounds(self._manifest)
        sizes = {*map(self._size_of, self._manifest.variants), self._size}
        for size in sorted({max(1, fewest), most if most in sizes else max(fewest, min(most, LARGEST_ROSTER))}):
            name = f"roster-{size}"
            variant = next((variant for variant in self._manifest.variants if self._size_of(variant) == size), None)
            config: Config | None
            if size == self._size:
                config, variant = self._fixture, None
            elif variant and self._editor.fits(variant.game_config, size):
                config = self._prepared(variant.game_config, size)
            else:
                config, variant = self._editor.resized(self._fixture, self._size, size), None
            if config is None:
                reason = f"No config for {size} seats could be made from the fixture; add a variant of that size."
                yield Unplayed(name=name, kinds=[Kind.ROSTER], reason=reason)
                continue
            named = self._editor.with_hosted_names(config, size)
            yield self._scenario(
                name,
                [Kind.ROSTER],
                counted(size, "seat") + (", with names as hosted writes them" if named else ""),
                config=named or config,
                size=size,
                variant=variant.id if variant else None,
                made_up_roster=variant is None and size != self._size,
                hosted_names=named is not None,
            )
