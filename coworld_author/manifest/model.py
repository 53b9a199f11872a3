"""The one model of `coworld_manifest.json`: templates and built manifests, v0 and v1."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, field_validator

from coworld_author.manifest.base import BrokenRule, JsonObject, JsonPath, Part, broken_rule
from coworld_author.manifest.game import Game
from coworld_author.manifest.runnables import Commissioner, Diagnoser, Grader, Optimizer, Player, Reporter, Runnable

ROLE_SECTIONS = ("player", "commissioner", "grader", "diagnoser", "optimizer")
DEFAULT_EPISODE_MINUTES = 20


class Variant(Part):
    """A named way to play the game."""

    id: str = Field(min_length=1, description="What leagues and `--variant` call it.")
    name: str = Field(min_length=1, description="The name that people see.")
    description: str = Field(min_length=1, description="How it differs from the others.")
    game_config: JsonObject = Field(description="A config that fits game.config_schema, without `tokens`.")


class FixtureSeat(Part):
    """One seat of the certification episode."""

    player_id: str = Field(min_length=1, description="The id of the bundled player that sits here.")


class Certification(Part):
    """The fixture: the short episode that certification plays."""

    game_config: JsonObject = Field(description="A config that fits game.config_schema, without `tokens`.")
    players: list[FixtureSeat] = Field(
        min_length=1, description="Who sits in each seat, in order. Every bundled player needs a seat."
    )


class Manifest(Part):
    """A game, its baseline players and its variants, packaged for the Softmax platform."""

    schema_: str | None = Field(default=None, alias="$schema", description="A JSON Schema for your editor.")
    api_version: Literal["coworld.softmax.com/v1"] | None = Field(
        default=None, alias="apiVersion", description="The format's version. A v0 manifest leaves it out."
    )
    tags: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=3)] | None = Field(
        default=None, description="Words that help people find the game. Certification needs three or more."
    )
    game: Game = Field(description="The game itself.")
    player: list[Player] = Field(min_length=1, description="The baseline players that come with the game.")
    reporter: list[Reporter] = Field(default_factory=list, description="Reporters that write about its episodes.")
    commissioner: list[Commissioner] = Field(default_factory=list, description="Containers that schedule leagues.")
    grader: list[Grader] = Field(default_factory=list, description="Containers that score finished episodes.")
    diagnoser: list[Diagnoser] = Field(default_factory=list, description="Containers that explain a policy's play.")
    optimizer: list[Optimizer] = Field(default_factory=list, description="Workbenches for improving a policy.")
    variants: list[Variant] = Field(min_length=1, description="The configs that leagues can choose from.")
    certification: Certification = Field(description="The short episode that certification plays.")
    players_per_user: int | None = Field(
        default=None, ge=1, description="How many policies one user may have in the league at once."
    )
    episode_timeout_minutes: int | None = Field(
        default=None, ge=1, le=1440, description="When a hosted episode is killed, with nothing kept. 20 unless set."
    )

    @field_validator("api_version", mode="before")
    @classmethod
    def _is_v1_if_written(cls, written: object) -> object:
        # The platform refuses both null and a spelt-out v0.
        if written != "coworld.softmax.com/v1":
            raise broken_rule("is not a version that can be written", 'Write "coworld.softmax.com/v1", or remove it.')
        return written

    def broken_rules(self) -> Iterator[BrokenRule]:
        wanted, other = ("file", "image") if self.game_hosted else ("image", "file")
        for index, player in enumerate(self.player):
            if getattr(player, wanted) is None and getattr(player, other) is not None:
                yield BrokenRule(
                    f"does not suit a {self.game.player_runtime} game",
                    f"Give every player `{wanted}` in place of `{other}`, or change game.player_runtime.",
                    ("player", index, other),
                )
                return

    @property
    def game_hosted(self) -> bool:
        """Whether the game runs its players itself, from files."""
        return self.game.player_runtime == "game-hosted"

    @property
    def episode_timeout_seconds(self) -> int:
        """How long a hosted episode may last."""
        return (self.episode_timeout_minutes or DEFAULT_EPISODE_MINUTES) * 60

    def roles(self) -> Iterator[tuple[JsonPath, Runnable | Player]]:
        """The game, the players and the supporting roles, each with its path in the manifest."""
        yield ("game", "runnable"), self.game.runnable
        for section in ROLE_SECTIONS:
            for index, entry in enumerate(getattr(self, section)):
                yield (section, index), entry

    def images(self) -> Iterator[tuple[JsonPath, str]]:
        """Every image reference of a role, with its path in the manifest."""
        for path, role in self.roles():
            if role.image is not None:
                yield (*path, "image"), role.image


def name_key(name: str) -> str:
    """The platform takes `-` and `_` in a game's name for the same."""
    return name.replace("-", "_")
