"""The scenarios that certification plays."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.scenario import OFFICIAL, Behaviour, Scenario
from coworld_author.manifest.model import Manifest, Variant
from coworld_author.manifest.seats import seat_bounds
from coworld_author.manifest.text import counted
from coworld_author.profile import HOSTED_JOIN_SECONDS
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.configs import Config
from coworld_author.scenarios.maker import Planned, ScenarioMaker, fixture_seats
from coworld_author.scenarios.seeds import seed_scenarios
from coworld_author.scenarios.slow_seat import slow_seat_scenario

LARGEST_ROSTER = 32

_BROKEN_FILES = {Role.EMPTY_FILE: (b"", "empty"), Role.GARBAGE_FILE: (do.GARBAGE, "random bytes")}


def smoke_scenario(manifest: Manifest, package: Path) -> Scenario:
    config, seats = manifest.certification.game_config, fixture_seats(manifest, package)
    return Scenario("smoke", (Kind.SMOKE,), "The official certification episode", config, seats, OFFICIAL)


class HostedPlan(ScenarioMaker):
    """The scenarios that stand for hosted play, those that take longest first."""

    def plan(self) -> list[Planned]:
        broken = self._broken_files() if self.manifest.game_hosted else self._broken_seats()
        league, rosters = self._sharing_the_fixture(self._league(), list(self._rosters()))
        planned = [league, *broken, *seed_scenarios(self), *rosters, *self._other_variants(), self._doors()]
        return sorted(planned, key=lambda entry: (Kind.LATE not in entry.kinds, Kind.ABSENT not in entry.kinds))

    def _sharing_the_fixture(self, league: Planned, rosters: list[Planned]) -> tuple[Planned, list[Planned]]:
        """A first variant that is the fixture over again is played once, under hosted names."""
        twin = next((roster for roster in rosters if roster.name == f"roster-{self.size}"), None)
        if not (isinstance(league, Scenario) and isinstance(twin, Scenario)):
            return league, rosters
        if league.config != self.fixture or len(league.seats) != self.size:
            return league, rosters
        shared = replace(twin, kinds=(*twin.kinds, *league.kinds), variant=league.variant)
        return shared, [roster for roster in rosters if roster is not twin]

    def _doors(self) -> Scenario:
        """A page may take the only seat and so start the game, which must then last until every page has been seen."""
        config = self.fixture
        for key in self.profile.turn_wait_keys.value if self.size == 1 else ():
            config = self.editor.with_wait(config, self.size, key, 2 * self.timeout)
        purpose = "Routes and tokens are tried with no player seated"
        return self.scenario("doors", [Kind.DOORS], purpose, do.TryDoors(), config=config)

    def _broken_files(self) -> Iterator[Planned]:
        for role, (content, what) in _BROKEN_FILES.items():
            purpose = f"One seat's player file is {what}"
            yield self.hurried(role.value, [Kind.BAD_FILE], purpose, do.BadFile(role, content), self.fixture)

    def _broken_seats(self) -> Iterator[Planned]:
        if (window := self.profile.join_seconds(self.fixture)) is not None:
            allowed = window / 4
        else:
            # A window in units that we cannot read may be a short one.
            allowed = 1.0 if self.profile.join_window_key.value else HOSTED_JOIN_SECONDS
        late = do.Late(min(self.timeout / 5, allowed))
        yield self.scenario("late-seat", [Kind.LATE], "Seats join in reverse order, and the first one late", late)
        short = self.editor.with_window(self.fixture, self.size, min(6.0, self.timeout) + self.size)
        yield self.hurried("absent-seat", [Kind.ABSENT], "One seat never connects", do.Absent(), short)
        # In some games the join window is also the deadline for a seat's first action.
        longer = self.editor.with_window(self.fixture, self.size, min(20.0, 2 * self.timeout) + self.size)
        for kind, (behaviour, purpose) in do.BROKEN_SEATS.items():
            yield self.hurried(f"{kind}-seat", [kind], purpose, behaviour, longer)
        if slow := slow_seat_scenario(self):
            yield slow
        yield self.scenario("early-seat", [Kind.EARLY], "A seat comes the moment the game is healthy", do.KnockEarly())

    def _variant(self, variant: Variant, kinds: list[Kind], purpose: str, *behaviours: Behaviour) -> Planned:
        index = self.manifest.variants.index(variant)
        stem = re.sub(r"[^a-z0-9]+", "-", variant.id.lower()).strip("-")[:40]
        name = f"variant-{stem}" if stem == variant.id else f"variant.{index}-{stem}".rstrip("-")
        size = self.size_of(variant)
        if not self.editor.fits(variant.game_config, size):
            reason = f"The config of variant {variant.id!r} does not fit its schema for {size} seats."
            return Unplayed(name=name, kinds=kinds, reason=reason)
        config = self.prepared(variant.game_config, size)
        return self.scenario(name, kinds, purpose, *behaviours, config=config, size=size, variant=variant.id)

    def _league(self) -> Planned:
        variant = self.manifest.variants[0]
        return self._variant(variant, [Kind.VARIANT, Kind.LEAGUE], f"The first variant, {variant.id}, played through")

    def _other_variants(self) -> Iterator[Planned]:
        for variant in self.manifest.variants[1:]:
            purpose = f"Variant {variant.id}, to its first frame"
            yield self._variant(variant, [Kind.VARIANT], purpose, do.FirstFrameOnly())

    def _rosters(self) -> Iterator[Planned]:
        fewest, most = seat_bounds(self.manifest)
        sizes = {*map(self.size_of, self.manifest.variants), self.size}
        for size in sorted({max(1, fewest), most if most in sizes else max(fewest, min(most, LARGEST_ROSTER))}):
            name = f"roster-{size}"
            variant = next((variant for variant in self.manifest.variants if self.size_of(variant) == size), None)
            config: Config | None
            if size == self.size:
                config, variant = self.fixture, None
            elif variant and self.editor.fits(variant.game_config, size):
                config = self.prepared(variant.game_config, size)
            else:
                config, variant = self.editor.resized(self.fixture, self.size, size), None
            if config is None:
                reason = f"No config for {size} seats could be made from the fixture; add a variant of that size."
                yield Unplayed(name=name, kinds=[Kind.ROSTER], reason=reason)
                continue
            named = self.editor.with_hosted_names(config, size)
            yield self.scenario(
                name,
                [Kind.ROSTER],
                counted(size, "seat") + (", with names as hosted writes them" if named else ""),
                config=named or config,
                size=size,
                variant=variant.id if variant else None,
                made_up_roster=variant is None and size != self.size,
                hosted_names=named is not None,
            )
