"""The scenarios that certification plays."""

from collections.abc import Iterator
from pathlib import Path

from coworld_author.evidence.terms import Kind, Role
from coworld_author.harness.scenario import OFFICIAL, Scenario
from coworld_author.manifest.model import Manifest
from coworld_author.profile import HOSTED_JOIN_SECONDS
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.connections import broken_seat_config
from coworld_author.scenarios.maker import Planned, ScenarioMaker, fixture_seats
from coworld_author.scenarios.saved_cases import saved_scenarios
from coworld_author.scenarios.seeds import seed_scenarios
from coworld_author.scenarios.slow_seat import slow_seat_scenario
from coworld_author.scenarios.variants import variant_scenarios, with_own_seeds

_BROKEN_FILES = {Role.EMPTY_FILE: (b"", "empty", -1), Role.GARBAGE_FILE: (do.GARBAGE, "random bytes", 0)}


def smoke_scenario(manifest: Manifest, package: Path) -> Scenario:
    config, seats = manifest.certification.game_config, fixture_seats(manifest, package)
    return Scenario("smoke", (Kind.SMOKE,), "The official certification episode", config, seats, OFFICIAL)


def start_order(entry: Planned) -> tuple[bool, ...]:
    """The longest first. The ordinary episode counts as that, because the experiments come after it."""
    return tuple(kind not in entry.kinds for kind in (Kind.ORDINARY, Kind.LATE, Kind.ABSENT))


class HostedPlan(ScenarioMaker):
    """The scenarios that stand for hosted play, those that take longest first."""

    def plan(self) -> list[Planned]:
        broken = self._broken_files() if self.manifest.game_hosted else self._broken_seats()
        league, *variants = variant_scenarios(self)
        planned = with_own_seeds(self, [league, *broken, *seed_scenarios(self), *variants, self._doors()])
        planned.sort(key=start_order)
        return planned if self.manifest.game_hosted else [*saved_scenarios(self), *planned]

    def _doors(self) -> Scenario:
        """A page may take the only seat and so start the game, which must then last until every page has been seen."""
        config = self.fixture
        for key in self.profile.turn_wait_keys.value if self.size == 1 else ():
            config = self.editor.with_wait(config, self.size, key, 2 * self.timeout)
        purpose = "Routes and tokens are tried with no player seated"
        return self.scenario("doors", [Kind.DOORS], purpose, do.TryDoors(), config=config)

    def _broken_files(self) -> Iterator[Planned]:
        for role, (content, what, slot) in _BROKEN_FILES.items():
            purpose = f"One seat's player file is {what}"
            yield self.hurried(role.value, [Kind.BAD_FILE], purpose, do.BadFile(role, content, slot), self.fixture)

    def _broken_seats(self) -> Iterator[Planned]:
        if (window := self.profile.join_seconds(self.fixture)) is not None:
            allowed = window / 4
        else:
            # A window in units that we cannot read may be a short one.
            allowed = 1.0 if self.profile.join_window_key.value else HOSTED_JOIN_SECONDS
        late = do.Late(min(self.timeout / 5, allowed))
        yield self.scenario("late-seat", [Kind.LATE], "Seats join in reverse order, and the first one late", late)
        short = self.editor.with_window(self.fixture, self.size, min(6.0, self.timeout) + self.size)
        yield self.hurried("absent-seat", [Kind.ABSENT], "One seat never connects", do.Absent(slot=0), short)
        for kind, (behaviour, purpose) in do.BROKEN_SEATS.items():
            yield self.hurried(f"{kind}-seat", [kind], purpose, behaviour, broken_seat_config(self))
        if slow := slow_seat_scenario(self):
            yield slow
        yield self.scenario("early-seat", [Kind.EARLY], "A seat comes the moment the game is healthy", do.KnockEarly())
