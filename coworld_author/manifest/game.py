"""The `game` section of the manifest."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from packaging.version import Version
from pydantic import Field, field_validator

from coworld_author.manifest.base import BrokenRule, JsonObject, Part, broken_rule, package_reference
from coworld_author.manifest.runnables import GameRunnable

Network = Literal["no-network", "public"]


class Doc(Part):
    """A document, written inline or linked."""

    type: Literal["text", "uri"] = Field(description='"text" if `value` is the document, "uri" if it is a link.')
    value: str = Field(min_length=1, description="Markdown, or a public http(s) URL.")

    def broken_rules(self) -> Iterator[BrokenRule]:
        if self.type == "uri" and not self.value.startswith(("http://", "https://")):
            remedy = 'Link to a public page, or set "type" to "text" and inline it.'
            yield BrokenRule("is not an http(s) URL", remedy, ("value",))


class Protocols(Part):
    """What the game's sockets speak."""

    player: Doc = Field(description="The messages on /player.")
    global_: Doc = Field(alias="global", description="The messages on /global, the spectators' socket.")
    engine_runtime: Literal["mettagrid", "cogweb", "bitworld", "nimgrid"] | None = Field(
        default=None, description="The shared engine that the game is built on, if any."
    )


class DocPage(Part):
    """A page beside the README."""

    id: str = Field(min_length=1, description="A name for the page that stays the same between versions.")
    title: str = Field(min_length=1, description="The heading that readers see.")
    content: Doc = Field(description="The page itself.")

    @field_validator("id", mode="before")
    @classmethod
    def _without_line_end(cls, value: Any) -> Any:
        return value.rstrip("\r\n") if isinstance(value, str) else value


class Docs(Part):
    """What players read."""

    readme: Doc = Field(description="The rules, and how to start writing a player.")
    pages: list[DocPage] = Field(default_factory=list, description="Further pages.")


class Promo(Part):
    """Material that advertises the game."""

    video_url: str = Field(pattern=r"^https?://", description="A public video, shown on the league's page.")


class ReplayViewer(Part):
    """A static web page that plays replays without the game's container."""

    bundle: str = Field(
        min_length=1,
        description="The folder, relative to the built manifest, that tools/build_replay_viewer.sh fills. "
        "It needs an index.html. Upload makes it a digest.",
    )
    replay_compression: Literal["identity", "gzip"] = Field(
        default="identity",
        description='With "gzip" the viewer is handed gzip bytes, with no header to say so, and must inflate them.',
    )
    format_identity: str | None = Field(
        default=None,
        min_length=1,
        max_length=256,
        pattern=r"^[!-~]+$",
        description="A label for the replay format. Change it when the viewer can no longer read older replays.",
    )

    _is_in_the_package = field_validator("bundle")(package_reference)


class Achievement(Part):
    """A badge that the game can award in its results."""

    id: str = Field(pattern=r"^[a-z0-9_-]+$", max_length=100, description="The id that the results use.")
    name: str = Field(min_length=1, description="The name that players see.")
    description: str = Field(min_length=1, description="What a player must do to earn it.")
    points: int = Field(gt=0, description="What it is worth, unless a league says otherwise.")


class LogPanel(Part):
    """A group of events on the platform's log page."""

    title: str = Field(min_length=1, description="The panel's heading.")
    kinds: list[str] = Field(min_length=1, description="The `kind` values of events.json that it shows.")


class LogHints(Part):
    """How the platform should present the game's events.json."""

    agent_label_field: str | None = Field(default=None, description="The event field that names an agent.")
    team_field: str | None = Field(default=None, description="The event field that names an agent's team.")
    objective: str | None = Field(default=None, description="What it takes to win, in a sentence.")
    panels: list[LogPanel] = Field(default_factory=list, description="Groups of events to show apart.")


class Memory(Part):
    """Private notes that a policy keeps between episodes."""

    protocol: Literal["append-v1"] = Field(description="How the notes are written.")


class TaskEnvironment(Part):
    """A sandbox that the game may start during a hosted episode."""

    isolation: Literal["general", "coding"] = Field(
        default="general", description='"coding" is locked down further: offline, not root, read-only.'
    )
    image: str = Field(min_length=1, description="A registered image's id, or an image pinned by digest.")
    cpu_millis: int = Field(ge=100, le=8000, description="CPU for each sandbox; 1000 is one core.")
    memory_mib: int = Field(ge=64, le=32768, description="Memory for each sandbox.")
    storage_mib: int = Field(ge=64, le=65536, description="Disk for each sandbox.")
    max_instances: int = Field(ge=1, le=1024, description="How many the game may start in one episode.")
    max_concurrent_instances: int = Field(default=2, ge=1, le=2, description="How many may exist at once.")
    startup_timeout_seconds: int = Field(default=300, ge=1, le=1200, description="How long one may take to start.")
    network: Network = Field(default="no-network", description="What it can reach when it starts.")
    network_transitions: list[Network] = Field(
        default_factory=list, max_length=8, description="The network settings that it may move through, in order."
    )

    def broken_rules(self) -> Iterator[BrokenRule]:
        if self.isolation != "coding":
            return
        if self.network != "no-network" or self.network_transitions:
            remedy = 'Remove `network` and `network_transitions`, or use "general".'
            yield BrokenRule("gives a coding sandbox a network", remedy)
        if self.memory_mib < 1024:
            yield BrokenRule("is too small for a coding sandbox", "Give it 1024 or more.", ("memory_mib",))


class Game(Part):
    """The game itself."""

    name: str = Field(min_length=1, description="The game's short name on the platform.")
    version: str | None = Field(
        default=None, description="A PEP 440 version. Leave it out of a template: `build --version` writes it."
    )
    description: str = Field(min_length=1, description="What the game is, for someone choosing what to play.")
    owner: str = Field(min_length=1, description="The maintainer's email address or handle.")
    player_runtime: Literal["platform-hosted", "game-hosted"] = Field(
        default="platform-hosted",
        description="Who runs the players: the platform, as containers, or the game, from files.",
    )
    config_schema: JsonObject = Field(
        description="A JSON Schema for the game's config. It must require `tokens`, an array of strings whose "
        "minItems and maxItems are the fewest and most seats."
    )
    results_schema: JsonObject = Field(
        description="A JSON Schema for the results, which hold `scores`: one number for each seat."
    )
    runnable: GameRunnable = Field(description="The container that runs an episode.")
    protocols: Protocols = Field(description="What the game's sockets speak.")
    docs: Docs = Field(description="What players read.")
    replay_viewer: ReplayViewer | None = Field(
        default=None, description="A static replay viewer. Without one, the game's container must serve replays."
    )
    achievements: list[Achievement] | None = Field(default=None, description="The badges that the game can award.")
    log: LogHints | None = Field(default=None, description="How the platform should present events.json.")
    memory: Memory | None = Field(default=None, description="Lets policies keep private notes between episodes.")
    promo: Promo | None = Field(default=None, description="Material that advertises the game.")
    task_environments: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")], TaskEnvironment] = Field(
        default_factory=dict,
        max_length=2,
        description="Sandboxes that the game may start, by name. A game that has any cannot be run locally.",
    )

    @field_validator("version")
    @classmethod
    def _is_a_version(cls, version: str | None) -> str | None:
        # Defaults are not validated, so None here is a written null.
        try:
            Version(version or "")
        except ValueError:
            raise broken_rule(
                "is not a PEP 440 version", 'Write one such as "1.2.0", or remove the key from a template.'
            ) from None
        return version

    def broken_rules(self) -> Iterator[BrokenRule]:
        seen: set[str] = set()
        for index, achievement in enumerate(self.achievements or ()):
            if achievement.id in seen:
                at = ("achievements", index, "id")
                yield BrokenRule("repeats an earlier id", "Give each achievement its own id.", at)
            seen.add(achievement.id)
