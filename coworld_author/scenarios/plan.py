"""The scenarios that certification plays."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.scenario import Scenario, Seat
from coworld_author.manifest.model import Manifest, Player, Variant
from coworld_author.manifest.seats import seat_bounds, seat_count
from coworld_author.manifest.settings import GameSettings
from coworld_author.manifest.waits import HOSTED_JOIN_SECONDS, other_waits
from coworld_author.scenarios.configs import Config, ConfigEditor

Planned = Scenario | Unplayed

LARGEST_ROSTER = 32
# Long enough to be recognised in a frame, and unlike a clock reading. Narrow schemas get the later ones.
_SEEDS = (731_904_562, 731_904, 7_319, 73, 1)
_OTHER_SEEDS = (418_265_937, 418_265, 4_182, 41, 2)
_RECOGNISABLE_SEED = 100_000
# A fixture's short window would lose seats to our own load, not to the game.
_ROOMY_WINDOW_SECONDS = 60.0

_BROKEN_SEATS: dict[Role, str] = {
    Role.SILENT: "One seat connects and never acts",
    Role.MALFORMED: "One seat sends malformed and oversized messages",
    Role.DROPPED: "One seat's connection is cut in mid-game",
    Role.EMPTY_FILE: "One seat's player file is empty",
    Role.GARBAGE_FILE: "One seat's player file is random bytes",
}


def bundled_seat(player: Player, package: Path) -> Seat:
    return Seat(player, package / player.file if player.file else None)


def fixture_seats(manifest: Manifest, package: Path, count: int | None = None) -> tuple[Seat, ...]:
    """The fixture's seats, repeated or cut to fill another roster."""
    players = {player.id: player for player in manifest.player}
    seats = [bundled_seat(players[seat.player_id], package) for seat in manifest.certification.players]
    return tuple(islice(cycle(seats), count or len(seats)))


def smoke_scenario(manifest: Manifest, package: Path, hints: GameSettings) -> Scenario:
    config = manifest.certification.game_config
    return Scenario(
        "smoke",
        ("smoke",),
        "The official certification episode",
        config,
        fixture_seats(manifest, package),
        until="exit",
        relayed=False,
        official_limits=True,
        seed=ConfigEditor(manifest, hints).seed_of(config),
    )


class HostedPlan:
    """The scenarios that stand for hosted play, those that take longest first."""

    def __init__(self, manifest: Manifest, package: Path, hints: GameSettings, timeout: float) -> None:
        self._manifest, self._package, self._timeout = manifest, package, timeout
        self._editor = ConfigEditor(manifest, hints)
        self._size = len(manifest.certification.players)
        self._fixture = self._prepared(manifest.certification.game_config, self._size)

    def plan(self) -> list[Planned]:
        broken = self._broken_files() if self._manifest.game_hosted else self._broken_seats()
        doors = self._scenario("doors", "doors", "Routes and tokens are tried with no player seated", until="probes")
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
        window = self._editor.window_seconds(config)
        if window is not None and window < _ROOMY_WINDOW_SECONDS:
            return self._editor.with_window(config, size, _ROOMY_WINDOW_SECONDS)
        return config

    def _scenario(
        self, name: str, kinds: str, purpose: str, config: Config | None = None, size: int | None = None, **details: Any
    ) -> Scenario:
        config = self._fixture if config is None else config
        seed = self._editor.seed_of(config)
        return Scenario(
            name,
            tuple(kinds.split()),
            purpose,
            config,
            fixture_seats(self._manifest, self._package, size),
            seed=seed,
            seed_is_planted=seed in (*_SEEDS, *_OTHER_SEEDS) and (seed or 0) >= _RECOGNISABLE_SEED,
            join_window=self._editor.window_seconds(config),
            longest_wait=max(other_waits(self._manifest, config).values(), default=0),
            **details,
        )

    def _with_role(self, scenario: Scenario, role: Role, slot: int) -> Scenario:
        seats = list(scenario.seats)
        seats[slot] = replace(seats[slot], role=role)
        return replace(scenario, seats=tuple(seats))

    def _broken(self, role: Role, name: str, kinds: str, config: Config | None = None) -> Scenario:
        return self._with_role(self._scenario(name, kinds, _BROKEN_SEATS[role], config), role, self._size - 1)

    def _broken_files(self) -> Iterator[Planned]:
        yield self._broken(Role.EMPTY_FILE, "empty-file", "bad-file")
        yield self._broken(Role.GARBAGE_FILE, "garbage-file", "bad-file")

    def _broken_seats(self) -> Iterator[Planned]:
        late = self._scenario("late-seat", "late", "Seats join in reverse order, and the first one late")
        if late.join_window is not None:
            late_by = min(self._timeout / 5, late.join_window / 4)
        else:
            # A window in units that we cannot read may be a short one.
            late_by = min(self._timeout / 5, 1.0 if self._editor.has_window(self._fixture) else HOSTED_JOIN_SECONDS)
        yield self._with_role(replace(late, late_by=late_by), Role.LATE, 0)
        short = self._editor.with_window(self._fixture, self._size, min(6.0, self._timeout) + self._size)
        absent = self._scenario("absent-seat", "absent", "One seat never connects", short)
        window = absent.join_window if absent.join_window is not None else 3 * self._timeout
        yield self._with_role(replace(absent, join_window=window), Role.ABSENT, self._size - 1)
        # In some games the join window is also the deadline for a seat's first action.
        shorter = self._editor.with_window(self._fixture, self._size, min(20.0, 2 * self._timeout) + self._size)
        for role in (Role.SILENT, Role.MALFORMED, Role.DROPPED):
            yield self._broken(role, f"{role}-seat", role, shorter)

    def _seeds(self) -> Iterator[Planned]:
        editor, fixture = self._editor, self._fixture
        other = editor.with_seed(fixture, self._size, _OTHER_SEEDS)
        outage = "Every call to the model is throttled"
        if other is None or editor.seed_of(fixture) not in _SEEDS:
            yield self._scenario("model-outage", "outage ordinary", outage, model_outage=True)
            reason = (
                f"The config schema takes no number as `{editor.seed_key}`."
                if editor.has_seed
                else f"The game's config has no `{editor.seed_key}`; `[game] seed_key` in the settings names another."
            )
            yield Unplayed(
                name="seeds", kinds=[Kind.SEEDED, Kind.RESEEDED, Kind.UNSEEDED], reason=reason, applies=False
            )
            return
        yield self._scenario("seeded-1", "seeded ordinary", "A fixed seed")
        yield self._scenario("seeded-2", "seeded", "The same seed again")
        yield self._scenario("other-seed", "reseeded", "Another seed", other, holds_actions=True)
        unseeded = {key: value for key, value in fixture.items() if key != editor.seed_key}
        may_omit = editor.fits(unseeded, self._size)
        if may_omit:
            for number in (1, 2):
                yield self._scenario(f"unseeded-{number}", "unseeded", "No seed", unseeded)
            yield self._scenario("model-outage", "outage unseeded", f"{outage}; no seed", unseeded, model_outage=True)
        else:
            yield self._scenario("model-outage", "outage", outage, model_outage=True)
        # Games spell "random" as 0, -1 or a magic number, and the league's variant shows this game's spelling.
        league = self._manifest.variants[0].game_config
        spelled = {**fixture, editor.seed_key: league.get(editor.seed_key)}
        if editor.seed_key in league and editor.fits(spelled, self._size):
            for number in (1, 2):
                yield self._scenario(f"league-seed-{number}", "unseeded", "The league variant's seed", spelled)
        elif not may_omit:
            yield Unplayed(name="unseeded", kinds=[Kind.UNSEEDED], reason="The schema requires a seed.", applies=False)

    def _size_of(self, variant: Variant) -> int:
        return seat_count(self._manifest, variant.game_config) or self._size

    def _variant(self, variant: Variant, kinds: str, purpose: str, **details: Any) -> Planned:
        index = self._manifest.variants.index(variant)
        stem = re.sub(r"[^a-z0-9]+", "-", variant.id.lower()).strip("-")[:40]
        name = f"variant-{stem}" if stem == variant.id else f"variant.{index}-{stem}".rstrip("-")
        size = self._size_of(variant)
        if not self._editor.fits(variant.game_config, size):
            reason = f"The config of variant {variant.id!r} does not fit its schema for {size} seats."
            return Unplayed(name=name, kinds=kinds.split(), reason=reason)
        config = self._prepared(variant.game_config, size)
        return self._scenario(name, kinds, purpose, config, size, variant=variant.id, **details)

    def _league(self) -> Planned:
        variant = self._manifest.variants[0]
        return self._variant(variant, "variant league", f"The first variant, {variant.id}, played through")

    def _other_variants(self) -> Iterator[Planned]:
        for variant in self._manifest.variants[1:]:
            yield self._variant(variant, "variant", f"Variant {variant.id}, to its first frame", until="first-frame")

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
                "roster",
                f"{size} seat{'s' * (size > 1)}" + (", with names as hosted writes them" if named else ""),
                named or config,
                size,
                variant=variant.id if variant else None,
                made_up_roster=variant is None and size != self._size,
                hosted_names=named is not None,
            )
