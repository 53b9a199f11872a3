"""Turns an episode request into a config and its seats."""

from collections.abc import Sequence
from pathlib import Path

from coworld_author.commands.preparation import Preparation
from coworld_author.errors import UsageError
from coworld_author.evidence.terms import Capability
from coworld_author.harness.scenario import Seat
from coworld_author.manifest.episode_request import RequestedPlayer, load_request
from coworld_author.manifest.game_schemas import config_errors
from coworld_author.manifest.runnables import Player
from coworld_author.manifest.seats import with_names
from coworld_author.manifest.settings import SettingsSource
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import printable
from coworld_author.profile import resolve_profile
from coworld_author.runtimes.registry import RuntimeChoice, capabilities_of_choice, runtimes_to_try
from coworld_author.scenarios.configs import Config


class RequestLineup:
    """Stands in for a `Lineup`. Nothing is added to what the request says: no name, command or variable."""

    variant = None

    def __init__(self, source: ManifestSource, settings: SettingsSource, path: Path, runtime: RuntimeChoice) -> None:
        self._request, self._runtime = load_request(path, source), runtime
        self.config, self.size = self._request.game_config, len(self._request.players)
        self.profile = resolve_profile(source.manifest, settings.settings.game)
        self.purpose, self.secrets = f"The request {printable(path.name)}", self._request.secrets()
        self._own_images = dict(self._request.manifest.images())
        if Capability.IMAGES not in capabilities_of_choice(runtime):
            for slot, player in enumerate(self._request.players):
                if not player.run or player.startup or player.image not in self._own_images.values():
                    raise UsageError(
                        f"The {runtime} runtime cannot start `players[{slot}]` of {printable(str(path))}: it needs "
                        "one of the manifest's own images, a `run` command, and no `startup` gate.",
                        "Use --runtime docker.",
                    )
        runtimes_to_try(runtime, source, settings.settings, supplied_players=False)

    def prepare(self, preparation: Preparation) -> tuple[Seat, ...]:
        """Build the project. An image of the request's own manifest stands for the one that this build makes."""
        players, bundled = self._request.players, self._request.manifest.player
        images = dict.fromkeys(player.image for player in players)
        manifest, _ = preparation.prepare(
            self._runtime,
            supplied_players=not all(map(self._bundled_id, players)),
            supplied_images=[image for image in images if image not in self._own_images.values()],
            seated={player.id for player in bundled if player.image in images},
        )
        rebuilt = {self._own_images[path]: image for path, image in manifest.images()}
        for image in images:
            if rebuilt.get(image, image) != image:
                preparation.events.say(f"The request's {image} is the game's own, so this build of it plays")
        seats = []
        for player in players:
            name = self._name_of(player)
            fields = {**dict(player), "image": rebuilt.get(player.image, player.image)}
            seats.append(Seat(Player(id=name, name=name, description=self.purpose, **fields)))
        return tuple(seats)

    def _bundled_id(self, player: RequestedPlayer) -> str | None:
        same = (
            each.id
            for each in self._request.manifest.player
            if (each.image, each.run, each.env) == (player.image, player.run, player.env)
        )
        return next(same, None)

    def _name_of(self, player: RequestedPlayer) -> str:
        """Scores are summed by name, so two ways of starting one image are told apart by their first seats."""
        players = self._request.players
        if bundled := self._bundled_id(player):
            return bundled
        if all(other == player for other in players if other.image == player.image):
            return printable(player.image)
        return f"{printable(player.image)} (seat {players.index(player)})"

    def seeded(self, seed: int) -> Config:
        config = {**self.config, self.profile.seed_key.value: seed}
        if errors := config_errors(self._request.manifest, config, self.size):
            raise UsageError(
                f"The config schema refuses the seed {seed}: {errors[0].message}.", "Choose another --seed."
            )
        return config

    def named(self, config: Config, seats: Sequence[Seat], *, moved: bool = False) -> Config:
        """The request's own names no longer fit players that have moved, so those are named as hosted would."""
        if not moved:
            return config
        named = with_names(self._request.manifest, config, [seat.player.id for seat in seats])
        return config if config_errors(self._request.manifest, named, self.size) else named
