"""The game's config schema, and the configs that must fit it."""

from collections.abc import Iterator

from coworld_author.checks.declaration import EVERY_LOCAL_COMMAND, Outcome, Unchecked, check
from coworld_author.checks.manifest.common import on_the_model, refused, waiting_for
from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.game_schemas import config_errors, schema_faults
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import declared, seat_bounds, stated_seats, token_faults
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import dotted, quoted

_SCHEMA: JsonPath = ("game", "config_schema")
_FIXTURE: JsonPath = ("certification", "game_config")


@check(
    "manifest.config-schema",
    "The config schema is a valid JSON Schema",
    why="The platform validates every episode's config against game.config_schema, by JSON Schema draft 2020-12.",
    fix="Correct the keyword as draft 2020-12 defines it.",
    commands=EVERY_LOCAL_COMMAND,
    step="matriculate",
)
@on_the_model
def config_schema(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for fault in schema_faults(manifest.game.config_schema):
        path = (*_SCHEMA, *fault.path)
        if fault.kind == "undecided":
            yield Unchecked(f"In {source.name}, {fault.message}.")
        else:
            yield refused(f"`{dotted(path)}` is not valid JSON Schema: {fault.message}.", source.locate(*path))


@check(
    "manifest.tokens",
    "The config schema declares the seats' tokens",
    why="The runner adds one secret token per seat to each config, and takes the bounds of that array as the fewest "
    "and most seats.",
    fix='List "tokens" under `required`, and describe it under `properties` with your own bounds: '
    '{"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 4}.',
    commands=EVERY_LOCAL_COMMAND,
    step="matriculate",
)
@on_the_model
def tokens(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    schema = manifest.game.config_schema
    invalid = {fault.path for fault in schema_faults(schema)}
    for path, message in token_faults(schema):
        if any(path[:length] in invalid for length in range(1, len(path) + 1)):
            yield waiting_for(source, "manifest.config-schema")
        else:
            yield refused(message, source.locate(*_SCHEMA, *path))


@check(
    "manifest.player-names",
    "Names are asked for only as players[].name",
    why="The platform writes each seat's name to players[].name, and refuses the two older places for it.",
    fix="Remove it, and declare `players` as an array of objects that have a string `name`.",
    commands=EVERY_LOCAL_COMMAND,
    step="matriculate",
)
@on_the_model
def player_names(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    for shown, parent, key in (
        ("player_names", ("properties",), "player_names"),
        ("slots[].name", ("properties", "slots", "items", "properties"), "name"),
    ):
        properties = declared(manifest.game.config_schema, *parent)
        if isinstance(properties, dict) and key in properties:
            location = source.locate(*_SCHEMA, *parent, key, key=True)
            yield refused(f"The config schema declares `{shown}`, which is no longer supported.", location)


@check(
    "manifest.variants",
    "Every variant's config fits the config schema",
    why="Leagues play the variants, and upload refuses one whose config or number of seats the game's schema rejects.",
    fix="Change the variant's game_config, or game.config_schema, so that they agree.",
    commands=EVERY_LOCAL_COMMAND,
    step="matriculate",
)
@on_the_model
def variants(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if blocked := _blocked(source, manifest):
        yield blocked
        return
    fewest, most = seat_bounds(manifest)
    for index, variant in enumerate(manifest.variants):
        label, path = f"Variant {quoted(variant.id)}", ("variants", index, "game_config")
        key, seats = stated_seats(variant.game_config) or ("", fewest)
        if not fewest <= seats <= most:
            yield _outside_bounds(source, manifest, label, (*path, key), seats)
            continue
        outcomes = list(_config_outcomes(source, manifest, label, path, variant.game_config, seats))
        yield from outcomes
        if any(isinstance(outcome, Unchecked) for outcome in outcomes):
            return  # Each of the others could use up the same time limit.


@check(
    "manifest.fixture",
    "The certification fixture fits the config schema",
    why="Certification plays certification.game_config, with one token for each entry of certification.players.",
    fix="Change certification.game_config, or game.config_schema, so that they agree.",
    commands=EVERY_LOCAL_COMMAND,
    step="fixture-conforms",
)
@on_the_model
def fixture(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    config, seats = manifest.certification.game_config, len(manifest.certification.players)
    fewest, most = seat_bounds(manifest)
    if isinstance(config.get("players"), list) and len(config["players"]) != seats:
        yield refused(
            f"The fixture seats {seats} in certification.players but lists {len(config['players'])} in its config.",
            source.locate(*_FIXTURE, "players"),
            "Give both lists one entry for each seat.",
        )
    elif blocked := _blocked(source, manifest):
        yield blocked
    elif not fewest <= seats <= most:
        yield _outside_bounds(source, manifest, "The fixture", ("certification", "players"), seats)
    else:
        yield from _config_outcomes(source, manifest, "The fixture", _FIXTURE, config, seats)


def _blocked(source: ManifestSource, manifest: Manifest) -> Unchecked | None:
    if schema_faults(manifest.game.config_schema):
        return waiting_for(source, "manifest.config-schema")
    if any(token_faults(manifest.game.config_schema)):
        return waiting_for(source, "manifest.tokens")
    return None


def _outside_bounds(source: ManifestSource, manifest: Manifest, label: str, path: JsonPath, seats: int) -> Outcome:
    fewest, most = seat_bounds(manifest)
    allowed = f"exactly {fewest}" if fewest == most else f"{fewest} to {most}"
    return refused(
        f"{label} seats {seats}, but the game takes {allowed}.",
        source.locate(*path),
        "Change the number of seats, or minItems and maxItems of `tokens` in game.config_schema.",
    )


def _config_outcomes(
    source: ManifestSource, manifest: Manifest, label: str, path: JsonPath, config: JsonObject, seats: int
) -> Iterator[Outcome]:
    if "tokens" in config:
        location = source.locate(*path, "tokens", key=True)
        yield refused(f"{label} sets `tokens`.", location, "Remove it: the runner makes new ones for each episode.")
    for error in config_errors(manifest, config, seats):
        if error.kind == "undecided":
            yield Unchecked(f"{label} in {source.name} could not be judged: {error.message}.")
        elif error.kind == "schema":
            message = f"{label} cannot be validated: {error.message}."
            yield refused(message, source.locate(*_SCHEMA), "Correct game.config_schema.")
        else:
            where = f" at `{dotted(error.path)}`" if error.path else ""
            message = f"{label} does not fit the config schema{where}: {error.message}."
            yield refused(message, source.locate(*path, *error.path))
