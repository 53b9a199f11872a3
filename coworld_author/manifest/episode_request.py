"""An episode request: the file that gives the official `run-episode` an exact config, and each seat's container."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import Field, ValidationError

from coworld_author.errors import UsageError
from coworld_author.evidence.credentials import may_be_secret
from coworld_author.manifest.base import JsonObject, JsonPath, Part
from coworld_author.manifest.game_schemas import config_errors
from coworld_author.manifest.json_document import JsonDocument
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.runnables import Runnable
from coworld_author.manifest.shape import Misfit
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import (
    MAX_PROBLEMS,
    Problem,
    UnreadableError,
    counted,
    decode,
    dotted,
    pointer,
    printable,
    read_bytes,
)

_IN_ENV = re.compile(r"/players/\d+/env(/.*)?")
_WHAT_IT_HOLDS = "Write a `manifest`, a `game_config` and `players` in it, as one JSON object."
_SEATS_REFUSED = {
    "human": ("is a person's seat, which only the platform fills from a request", "Use `coworld-author play`."),
    "player-file": ("is a file, but the players of a platform-hosted game are images", "Give it an `image`."),
}


class RequestedPlayer(Runnable):
    """One seat's container."""

    type: Literal["player"] = Field(description='Always "player".')


class EpisodeRequest(Part):
    """One episode, in full."""

    schema_: str | None = Field(default=None, alias="$schema", description="For editors.")
    manifest: Manifest = Field(description="A copy of the game's built manifest.")
    game_config: JsonObject = Field(description="The game's config, without `tokens`.")
    players: list[RequestedPlayer] = Field(min_length=1, description="One container for each seat, in order.")
    episode_tags: dict[str, str] = Field(default_factory=dict, description="Labels that only the platform reads.")

    def secrets(self) -> dict[str, str]:
        """The values in the seats' `env` that no output may show. What the manifest holds is public already."""
        public = {value for _, role in self.manifest.roles() for value in role.env.values()}
        labels: dict[str, str] = {}
        for slot, player in enumerate(self.players):
            for name, value in player.env.items():
                if value not in public and may_be_secret(name, value):
                    # One that several seats share is one secret, and so one finding if it leaks.
                    labels.setdefault(value, f"{name} of seat {slot}" if name in labels.values() else name)
        return {label: value for value, label in labels.items()}


def request_among(players: Sequence[str], manifest: Manifest) -> Path | None:
    """As the official command tells one from an image. Every argument for a game-hosted game is a player's file."""
    found = [name for name in players if os.path.isfile(name) or name.endswith(".json")]
    if manifest.game_hosted or not found:
        return None
    if len(players) > 1:
        message = f"{printable(found[0])} is taken for an episode request, which names every player itself."
        raise UsageError(message, "Give one request and no other player, or only images.")
    return Path(found[0])


def load_request(path: Path, source: ManifestSource) -> EpisodeRequest:
    """Raises `UsageError` with each problem at its place."""
    name = printable(str(path))
    if not os.path.exists(path):
        raise UsageError(f"The episode request {name} does not exist.", "Check the path.")
    try:
        document = JsonDocument(decode(read_bytes(path, name), name), _WHAT_IT_HOLDS)
    except UnreadableError as error:
        hint = "" if path.suffix == ".json" else " The players of this game are images; a file is an episode request."
        raise UsageError(str(error.problem), error.problem.remedy + hint) from None
    _refuse(list(_not_for_here(document)))
    try:
        request = EpisodeRequest.model_validate(document.value)
    except ValidationError as error:
        problems = Misfit(error, EpisodeRequest, document.value, document.locate).problems()
        mistyped = {pointer(each["loc"]) for each in error.errors() if each["type"] in ("list_type", "model_type")}
        raise _refusal([_without_env_values(problem, mistyped) for problem in problems]) from None
    _refuse(list(_loosely_typed(document)))
    _refuse(list(_other_manifest(request, document, source)))
    _refuse(list(_config_problems(request, document)))
    return request


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        raise _refusal(problems)


def _refusal(problems: Sequence[Problem]) -> UsageError:
    *others, last = problems
    return UsageError("".join(f"{each} {each.remedy}\n" for each in others) + str(last), last.remedy)


def _not_for_here(document: JsonDocument) -> Iterator[Problem]:
    top = document.value
    if not isinstance(top, dict) or not top.keys() & {"manifest", "game_config", "players"}:
        message = "This is not an episode request: it has no `manifest`, `game_config` or `players`."
        yield Problem(message, "Check the path. The game's own manifest is the first argument.", document.locate(()))
        return
    for slot, seat in enumerate(top["players"] if isinstance(top.get("players"), list) else ()):
        if isinstance(seat, dict) and (refusal := _SEATS_REFUSED.get(str(seat.get("type")))):
            yield Problem(f"`players[{slot}]` {refusal[0]}.", refusal[1], document.locate(("players", slot)))


def _without_env_values(problem: Problem, mistyped: Collection[str]) -> Problem:
    """The usual wording quotes the value, which here may be a secret. `mistyped` holds JSON pointers."""
    place = problem.location
    if _IN_ENV.fullmatch(place.pointer or ""):
        return Problem("A seat's `env` must map names to strings.", 'Write {"NAME": "value"}, with the quotes.', place)
    if re.fullmatch(r"/players(/\d+)?", place.pointer or "") and place.pointer in mistyped:
        return Problem("`players` must be a list with an object for each seat.", problem.remedy, place)
    return problem


def _loosely_typed(document: JsonDocument) -> Iterator[Problem]:
    """A manifest may have "20" for a number. A request may not: the official command tries its JSON Schema first."""
    if error := best_match(Draft202012Validator(EpisodeRequest.model_json_schema()).iter_errors(document.value)):
        path = tuple(error.absolute_path)
        message = f"`{dotted(path)}` does not fit the schema of a request."
        yield Problem(
            message, "Write numbers and booleans without quotes, and keys as documented.", document.locate(path)
        )


def _other_manifest(request: EpisodeRequest, document: JsonDocument, source: ManifestSource) -> Iterator[Problem]:
    """A template's request may come from any of its builds, so what a build fills in is not compared."""
    assert source.manifest
    built: set[JsonPath] = set()
    if source.is_template:
        built = {(*path, key) for path, _ in source.manifest.roles() for key in ("image", "source_url")}
        built.add(("game", "version"))
    for path in _differences(request.manifest.model_dump(), source.manifest.model_dump(), ()):
        if path not in built:
            message = f"The request's manifest does not match {source.name}: `{dotted(path)}` differs."
            remedy = "Copy the current manifest into `manifest`, or give the manifest that the request was made for."
            yield Problem(message, remedy, document.locate(("manifest", *path)))
            return


def _differences(one: Any, other: Any, path: JsonPath) -> Iterator[JsonPath]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in {**one, **other}:
            yield from (
                _differences(one[key], other[key], (*path, key)) if key in one and key in other else [(*path, key)]
            )
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, (mine, theirs) in enumerate(zip(one, other, strict=True)):
            yield from _differences(mine, theirs, (*path, index))
    elif one != other:
        yield path


def _config_problems(request: EpisodeRequest, document: JsonDocument) -> Iterator[Problem]:
    seats = len(request.players)
    errors = [error for error in config_errors(request.manifest, request.game_config, seats) if error.kind == "value"]
    for error in errors[:MAX_PROBLEMS]:
        if error.path[:1] == ("tokens",):
            message = f"The game's config schema does not allow {counted(seats, 'seat')}."
            yield Problem(message, "List one player for each seat.", document.locate(("players",)))
        else:
            path = ("game_config", *error.path)
            message = f"`{dotted(path)}` breaks the game's config schema: {error.message}."
            yield Problem(message, "Make it fit game.config_schema.", document.locate(path))
