"""Makes a scenario from a manifest's fixture, or from another of its configs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from coworld_author.evidence.folder import Unplayed
from coworld_author.evidence.terms import Kind
from coworld_author.harness.scenario import Behaviour, Scenario, Seat
from coworld_author.manifest.model import Manifest, Variant
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.seats import seat_count
from coworld_author.profile import GameProfile
from coworld_author.scenarios import behaviours as do
from coworld_author.scenarios.configs import Config, ConfigEditor

Planned = Scenario | Unplayed

# Long enough to be recognised in a frame, and unlike a clock reading. Narrow schemas get the later ones.
SEEDS = (731_904_562, 731_904, 7_319, 73, 1)
OTHER_SEEDS = (418_265_937, 418_265, 4_182, 41, 2)
_RECOGNISABLE_SEED = 100_000
# A fixture's short window would lose seats to our own load, not to the game.
ROOMY_WINDOW_SECONDS = 60.0
_SPEED_UP = 30
# Time enough for a baseline's move on a busy machine.
SHORTEST_WAIT_SECONDS = 2.0


def shortened(seconds: float, least: float) -> float:
    """A wait that an episode can afford to sit out. Waits keep their order, which games may insist on."""
    return min(seconds, max(least, seconds / _SPEED_UP))


def with_short_waits(editor: ConfigEditor, scenario: Scenario, least: float = SHORTEST_WAIT_SECONDS) -> Scenario:
    config = dict(scenario.config)
    short = editor.with_shorter_waits(config, len(scenario.seats), lambda wait: shortened(wait, least))
    return replace(scenario, config=short, unshortened=None if short == config else config)


def with_room_to_join(editor: ConfigEditor, profile: GameProfile, config: Config, size: int) -> Config:
    window = profile.join_seconds(config)
    if window is not None and window < ROOMY_WINDOW_SECONDS:
        return editor.with_window(config, size, ROOMY_WINDOW_SECONDS)
    return config


def bundled_seat(player: Player, package: Path) -> Seat:
    return Seat(player, package / player.file if player.file else None)


def fixture_seats(manifest: Manifest, package: Path, count: int | None = None) -> tuple[Seat, ...]:
    """The fixture's seats, repeated or cut to fill another roster."""
    players = {player.id: player for player in manifest.player}
    seats = [bundled_seat(players[seat.player_id], package) for seat in manifest.certification.players]
    return tuple(islice(cycle(seats), count or len(seats)))


@dataclass(frozen=True)
class PlanOptions:
    project: Path | None = None
    """The folder of the author's project, or of the manifest."""
    explore_seconds: float = 0.0


class ScenarioMaker:
    def __init__(
        self,
        manifest: Manifest,
        package: Path,
        profile: GameProfile,
        timeout: float,
        options: PlanOptions | None = None,
    ) -> None:
        self.manifest, self.package, self.profile, self.timeout = manifest, package, profile, timeout
        self.options = options or PlanOptions()
        self.editor = ConfigEditor(manifest, profile)
        self.size = len(manifest.certification.players)
        self.fixture = self.prepared(manifest.certification.game_config, self.size)

    @property
    def can_seed(self) -> bool:
        other = self.editor.with_seed(self.fixture, self.size, OTHER_SEEDS)
        return other is not None and self.profile.seed_of(self.fixture) in SEEDS

    def prepared(self, config: Config, size: int) -> Config:
        return with_room_to_join(self.editor, self.profile, self.editor.with_seed(config, size, SEEDS) or config, size)

    def scenario(
        self,
        name: str,
        kinds: Sequence[Kind],
        purpose: str,
        *behaviours: Behaviour,
        config: Config | None = None,
        size: int | None = None,
        **labels: Any,
    ) -> Scenario:
        config, seats = self.fixture if config is None else config, fixture_seats(self.manifest, self.package, size)
        if (seed := self.profile.seed_of(config)) in (*SEEDS, *OTHER_SEEDS) and (seed or 0) >= _RECOGNISABLE_SEED:
            behaviours += (do.WatchSeed(),)
        return Scenario(name, tuple(kinds), purpose, config, seats, behaviours=behaviours, **labels)

    def hurried(self, name: str, kinds: Sequence[Kind], purpose: str, behaviour: Behaviour, config: Config) -> Scenario:
        """For an episode in which the game will wait out its deadlines."""
        return with_short_waits(self.editor, self.scenario(name, kinds, purpose, behaviour, config=config))

    def size_of(self, variant: Variant) -> int:
        return seat_count(self.manifest, variant.game_config) or self.size
