"""`coworld-author.toml`: what a project tells this tool, kept apart because the platform refuses unknown keys."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, ValidationError, WithJsonSchema, model_validator

from coworld_author.manifest.base import JsonPath, broken_rule
from coworld_author.manifest.model_settings import ModelSettings
from coworld_author.manifest.shape import Misfit
from coworld_author.manifest.syntax import toml_cause
from coworld_author.manifest.tables import Table, Text, Texts
from coworld_author.manifest.text import (
    MAX_NESTING,
    Problem,
    SourceText,
    UnreadableError,
    decode,
    printable,
    read_bytes,
    shortened,
)
from coworld_author.report.record import Location

SETTINGS_NAME = "coworld-author.toml"

_DEEP_KEY = re.compile(rf"^[^=#\n.]*+(?:\.[^=#\n.]*+){{{MAX_NESTING}}}", re.MULTILINE)
_KEY = r"""[\w.\-"' ]+"""
_ENTRY = re.compile(rf"^[ \t]*+(?P<entry>\[\[(?P<array>{_KEY})\]\]|\[(?P<table>{_KEY})\]|(?P<key>{_KEY})=)", re.M)


def _json_path(text: str) -> str:
    if not text.startswith(("$.", "$[")):
        raise broken_rule("is not a JSON path", 'Start at the root of a message, as in "$.hand".')
    import jsonpath  # Only a project that has private fields pays for it.

    try:
        jsonpath.compile(text)
    except Exception as error:  # A filter's pattern or a deep path raises more than the library's own errors.
        cause = shortened(printable(str(error).partition("\n")[0]), 100)
        raise broken_rule(f"is not a JSON path ({cause})", 'Write one such as "$.seats[*].hand".') from error
    return text


def _host_name(text: str) -> str:
    name = text.strip().lower().removesuffix(".")
    if not re.fullmatch(r"([a-z0-9-]+\.)*[a-z][a-z0-9-]*", name):
        remedy = 'Write one such as "api.example.com". Hosted takes no scheme, port, path, wildcard or IP address.'
        raise broken_rule("is not a host name", remedy)
    return name


_Path = Annotated[str, AfterValidator(_json_path)]
Owner = Literal["receiver", "entry", "one-seat", "nobody"]
End = Literal["game-over", "dead", "replaced", "played"]


class ProcessSettings(Table):
    """Running the game and its players as local processes, with no Docker."""

    enabled: bool = Field(default=False, description="Whether the manifest's `run` commands may run on this machine.")
    workdir: Text = Field(default=".", description="The folder to run them in, relative to the project.")
    pythonpath: list[Text] = Field(default_factory=list, description="Folders of the project to import from.")
    requirements: Text | None = Field(
        default=None,
        description="A requirements file, whose packages the processes can import. By default, requirements.txt in a "
        "project that `new` wrote, and none in any other.",
    )


class SecretSettings(Table):
    """A value that only its owner may see, until its end."""

    path: _Path = Field(description='A JSON path into the frames to a seat, such as "$.view.role".')
    owner: Owner | None = Field(
        default=None,
        description="Whose it is: the seat that is sent it, the seat whose entry of a list holds it, a single seat, or "
        "nobody's. By default, `entry` for a path through a list of the seats, and else `receiver`.",
    )
    until: End = Field(
        default="game-over",
        description="When it may be shown: once the game is over, its owner is dead, its owner holds another value, or "
        "its owner has made its last move with it.",
    )
    alive: _Path | None = Field(default=None, description="A path to a flag for each seat, true while it lives.")
    dead: _Path | None = Field(default=None, description="A path to a flag for each seat, true once it is dead.")

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.alive and self.dead:
            raise broken_rule("has both `alive` and `dead`", "Keep one of them.")
        if (self.alive or self.dead) and self.until != "dead":
            raise broken_rule("says how to tell a dead seat, but does not end there", 'Add `until = "dead"`.')
        if self.owner == "nobody" and self.until != "game-over":
            raise broken_rule("has no owner, so it can end only with the game", "Remove `until`.")
        return self


class GameSettings(Table):
    """What the manifest cannot say about the game. Each key that is given replaces a guess."""

    seed_key: Text = Field(default="seed", description="The config key that seeds an episode.")
    join_window_key: Text | None = Field(
        default=None, description="The config key for how long the game waits for players to connect."
    )
    lockstep: Annotated[dict[str, JsonValue], WithJsonSchema({"type": "object"})] = Field(
        default={}, description="Config fields that make a game on the clock wait for every seat's action on each tick."
    )
    private_fields: list[_Path] = Field(
        default_factory=list, description='JSON paths, such as "$.hand", of values that only their own seat may see.'
    )
    secret: list[SecretSettings] = Field(default=[], description="Private values, each with an owner and an end.")
    public_fields: list[_Path] = Field(default=[], description="Paths, as warnings print them, that anyone may see.")
    hides_information: bool = Field(default=False, description="Whether the rules keep anything from some seats.")
    secret_keys: Texts = Field(default=[], description="Keys whose name suggests a secret.")
    open_keys: Texts = Field(default=[], description="Keys that differ by seat and are no secret, such as a colour.")
    turn_keys: Texts = Field(default=[], description="Keys that are filled only for a seat that must move.")
    waits: dict[str, Literal["s", "ms"]] = Field(default={}, description="The config's timeouts, each with its unit.")
    turn_wait_keys: Texts = Field(default=[], description="The waits that `play` lengthens for a person.")
    seat_count_keys: Texts = Field(default=[], description="Config keys that hold the seat count, or one item a seat.")
    message_type_keys: Texts = Field(default=[], description="Keys that hold a message's type, and then its phase.")
    small_talk: Texts = Field(default=[], description="Types of frames that are no play: lobby news and heartbeats.")
    greetings: Texts = Field(default=[], description="Types of a seat's messages that say only that it is there.")
    clock_keys: Texts = Field(default=[], description="Keys that hold a reading of the clock.")
    id_keys: Texts = Field(default=[], description="Keys that hold an id which is new in each episode.")
    maybe_id_keys: Texts = Field(default=[], description="Keys that hold such an id only if the value looks like one.")
    token_keys: Texts = Field(default=[], description="Keys that hold a seat's token.")
    seed_echo_keys: Texts = Field(default=[], description="Keys that repeat the seed.")
    lobby_keys: Texts = Field(default=[], description="Keys that count the wait while seats arrive.")
    counter_keys: Texts = Field(default=[], description="Keys whose numbers go up even while the game only waits.")
    action_keys: Texts = Field(default=[], description="Keys under which the replay records actions.")
    outcome_keys: Texts = Field(default=[], description="Keys under which the replay records the outcome.")
    dismissal_phrases: Texts = Field(default=[], description="Text in a frame that tells a seat that it is out.")
    timeout_phrases: Texts = Field(default=[], description="Text in a log line that reports a missed deadline.")
    fallback_phrases: Texts = Field(default=[], description="Text in a log line that reports a fallback move.")
    refusal_phrases: Texts = Field(default=[], description="Text in a frame or log line that refuses an action.")
    model_phrases: Texts = Field(default=[], description="Text in a log line that is about a call to a model.")
    absence_phrases: Texts = Field(default=[], description='Text after "seat N" in a log, if that seat did not play.')
    viewer_error_phrases: Texts = Field(default=[], description="Text that the viewer shows when it cannot play.")


class BrowserSettings(Table):
    """The browser that opens the game's pages."""

    executable: Text | None = Field(default=None, description="Chrome or Chromium, if it is not found unaided.")


class PlaySettings(Table):
    """How `play` seats a person."""

    variant: Text | None = Field(default=None, description="The variant to play in place of the fixture.")


class BalanceSettings(Table):
    """How `balance` plays its episodes."""

    headless: list[Text] | None = Field(
        default=None,
        description="The command of the game's headless mode, in its image. By default, that of a generated project. "
        "An empty list turns it off.",
    )


class NetworkSettings(Table):
    """What programs may reach outside the official episode."""

    hosts: list[Annotated[str, AfterValidator(_host_name)]] = Field(
        default_factory=list, description="Hosts that may be reached on port 443, through HTTPS_PROXY."
    )
    closed: bool = Field(default=True, description="Whether all other outside hosts are out of reach.")


class Waiver(Table):
    """A finding that the project accepts."""

    check: Text = Field(description="The id of the check.")
    reason: Text = Field(description="Why it is acceptable; every report shows this.")
    episode: Text | None = Field(default=None, description="Waive only the findings of this episode.")
    contains: Text | None = Field(default=None, description="Waive only findings whose message has this text.")


class Settings(Table):
    """A project's settings for coworld-author."""

    process: ProcessSettings = Field(default_factory=ProcessSettings, description="The runtime without Docker.")
    game: GameSettings = Field(default_factory=GameSettings, description="Hints about the game.")
    browser: BrowserSettings = Field(default_factory=BrowserSettings, description="The browser for page checks.")
    play: PlaySettings = Field(default_factory=PlaySettings, description="The game that a person plays.")
    balance: BalanceSettings = Field(default_factory=BalanceSettings, description="Studies of the game's balance.")
    network: NetworkSettings = Field(default_factory=NetworkSettings, description="The way out of an episode.")
    model: ModelSettings = Field(default_factory=ModelSettings, description="The language model.")
    waivers: list[Waiver] = Field(default_factory=list, alias="waiver", description="Findings that are accepted.")


@dataclass(frozen=True)
class SettingsSource:
    """The settings as they were read; the defaults when the file is absent or broken."""

    settings: Settings = field(default_factory=Settings)
    problems: tuple[Problem, ...] = ()
    text: SourceText | None = None
    """None when there is no file, or it cannot be parsed."""

    def locate(self, *path: str | int) -> Location:
        """The place of a key, such as `("waiver", 0, "check")`, or of its nearest ancestor that can be found."""
        if self.text is None:
            return Location(file=SETTINGS_NAME)
        while path not in self._offsets:
            path = path[:-1]
        return self.text.location(self._offsets[path], path)

    @cached_property
    def _offsets(self) -> dict[JsonPath, int]:
        # tomllib keeps no positions. The file is known to be valid, so the start of each line tells enough.
        offsets: dict[JsonPath, int] = {(): 0}
        counts: dict[JsonPath, int] = {}
        table: JsonPath = ()
        for match in _ENTRY.finditer(self.text.text if self.text else ""):
            written = match["array"] or match["table"] or match["key"]
            path: JsonPath = tuple(part.strip(" \"'") for part in written.split("."))
            if match["array"]:
                counts[path] = counts.get(path, -1) + 1
                table = path = (*path, counts[path])
            elif match["table"]:
                table = path
            else:
                path = (*table, *path)
            for length in range(1, min(len(path), 4) + 1):
                offsets.setdefault(path[:length], match.start("entry"))
        return offsets


def load_settings(project: Path | None) -> SettingsSource:
    """Read the project's settings. Bad content is reported in the result, not raised."""
    if project is None or not os.path.exists(project / SETTINGS_NAME):
        return SettingsSource()
    path = project / SETTINGS_NAME
    name = printable(str(path))
    try:
        return settings_from_text(decode(read_bytes(path, name), name))
    except UnreadableError as error:
        return SettingsSource(problems=(error.problem,))


def settings_from_text(text: SourceText) -> SettingsSource:
    """Raises `UnreadableError` if the text is not TOML."""
    document = _parse(text)
    try:
        return SettingsSource(Settings.model_validate(document, by_name=False), text=text)
    except ValidationError as error:
        places = SettingsSource(text=text)
        misfit = Misfit(error, Settings, document, lambda path, key=False: places.locate(*path))
        return SettingsSource(problems=misfit.problems(), text=text)


def _parse(source: SourceText) -> dict[str, object]:
    import tomllib  # Only a project that has the file pays for it.

    source.require_small()
    if dots := _DEEP_KEY.search(source.text):  # tomllib's memory grows with the square of a key's parts.
        raise source.unreadable("Values are nested too deep.", "Flatten the structure.", dots.start())
    try:
        return tomllib.loads(source.text)
    except RecursionError as error:
        raise source.unreadable("Values are nested too deep.", "Flatten the structure.", 0) from error
    except ValueError as error:
        # Before Python 3.14 the position is only in the message.
        cause, _, place = str(error).partition(" (at ")
        numbers = re.match(r"line (\d+), column (\d+)", place)
        at = source.offset(int(numbers[1]), int(numbers[2])) if numbers else len(source.text)
        raise source.unreadable(*toml_cause(source.text, cause, at)) from error
