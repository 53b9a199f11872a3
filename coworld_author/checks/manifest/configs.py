"""The variants and the fixture, which must fit the config schema."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from coworld_author.checks.manifest.common import (
    CONFIG_SCHEMA,
    FIXTURE,
    content_check,
    every_config,
    matriculation_check,
    refused,
    variant_configs,
)
from coworld_author.judge.declaration import Blocked, Outcome, Unchecked, fail, warn
from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.game_schemas import SchemaError, errors_in_configs, resolved, schema_faults
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.schema_faults import subschemas
from coworld_author.manifest.seats import seat_bounds, stated_seats, token_faults
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.spelling import did_you_mean, near_miss
from coworld_author.manifest.text import dotted, quoted

_MOST_GUESSES = 2000


@matriculation_check(
    "manifest.variants",
    "Every variant's config fits the config schema",
    why="Leagues play the variants, and upload refuses one whose config or number of seats the game's schema rejects.",
    fix="Change the variant's game_config, or game.config_schema, so that they agree.",
)
def variants(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    if blocked := schema_obstacle(source, manifest):
        yield blocked
        return
    fewest, most = seat_bounds(manifest)
    to_validate = []
    for label, path, config in variant_configs(manifest):
        key, seats = stated_seats(config) or ("", fewest)
        if fewest <= seats <= most:
            to_validate.append((label, path, config, seats))
        else:
            yield _outside_bounds(source, manifest, label, (*path, key), seats)
    yield from _config_outcomes(source, manifest, to_validate)


@content_check(
    "manifest.fixture",
    "The certification fixture fits the config schema",
    why="Certification plays certification.game_config, with one token for each entry of certification.players.",
    fix="Change certification.game_config, or game.config_schema, so that they agree.",
    step="fixture-conforms",
    stops="play",
)
def fixture(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    config, seats = manifest.certification.game_config, len(manifest.certification.players)
    fewest, most = seat_bounds(manifest)
    if isinstance(config.get("players"), list) and len(config["players"]) != seats:
        yield refused(
            f"The fixture seats {seats} in certification.players but lists {len(config['players'])} in its config.",
            source.locate(*FIXTURE, "players"),
            "Give both lists one entry for each seat.",
        )
    elif blocked := schema_obstacle(source, manifest):
        yield blocked
    elif not fewest <= seats <= most:
        yield _outside_bounds(source, manifest, "The fixture", ("certification", "players"), seats)
    else:
        yield from _config_outcomes(source, manifest, [("The fixture", FIXTURE, config, seats)])


def _breaks_on_a_variant(manifest: Manifest, error: SchemaError) -> bool:
    """Whether manifest.variants meets the same fault of the schema, and so reports it."""
    fewest, most = seat_bounds(manifest)
    seated = [(config, (stated_seats(config) or ("", fewest))[1]) for _, _, config in variant_configs(manifest)]
    found = errors_in_configs(manifest, [(config, seats) for config, seats in seated if fewest <= seats <= most])
    return any(error in errors for errors in found)


def schema_obstacle(source: ManifestSource, manifest: Manifest) -> Unchecked | None:
    """Why no config can be tried against the schema."""
    if faults := schema_faults(manifest.game.config_schema):
        if faults[0].kind == "undecided":
            return Unchecked(f"In {source.name}, {faults[0].message}.")
        return Blocked("manifest.config-schema", source.name)
    if any(token_faults(manifest.game.config_schema)):
        return Blocked("manifest.tokens", source.name)
    return None


def undecided(source: ManifestSource, error: SchemaError) -> Unchecked:
    return Unchecked(f"The configs in {source.name} could not all be judged: {error.message}.")


def _outside_bounds(source: ManifestSource, manifest: Manifest, label: str, path: JsonPath, seats: int) -> Outcome:
    fewest, most = seat_bounds(manifest)
    allowed = f"exactly {fewest}" if fewest == most else f"{fewest} to {most}"
    return refused(
        f"{label} seats {seats}, but the game takes {allowed}.",
        source.locate(*path),
        "Change the number of seats, or minItems and maxItems of `tokens` in game.config_schema.",
    )


def _config_outcomes(
    source: ManifestSource, manifest: Manifest, configs: list[tuple[str, JsonPath, JsonObject, int]]
) -> Iterator[Outcome]:
    blamed_on_the_schema: set[str] = set()
    found = errors_in_configs(manifest, [(config, seats) for _, _, config, seats in configs])
    for (label, path, config, _), errors in zip(configs, found, strict=True):
        if "tokens" in config:
            location = source.locate(*path, "tokens", key=True)
            yield refused(f"{label} sets `tokens`.", location, "Remove it: the runner makes new ones for each episode.")
        for error in errors:
            if error.kind == "value":
                where = f" at `{dotted(error.path)}`" if error.path else ""
                message = f"{label} does not fit the config schema{where}: {error.message}.{did_you_mean(error.meant)}"
                yield refused(message, source.locate(*path, *error.path, key=error.at_key))
            elif error.message not in blamed_on_the_schema:
                blamed_on_the_schema.add(error.message)
                if error.backtracks:
                    yield fail(
                        f"`{path[0]}` cannot be validated: {error.message}.",
                        "Simplify the patterns in game.config_schema. A repeat inside a repeat, as in (a+)+, is the "
                        "usual cause.",
                        location=source.locate(*CONFIG_SCHEMA),
                    )
                elif error.kind == "undecided":
                    yield undecided(source, error)
                elif path == FIXTURE and _breaks_on_a_variant(manifest, error):
                    yield Blocked("manifest.variants", source.name)
                else:
                    message = f"{label} cannot be validated: {error.message}."
                    location = source.locate(*CONFIG_SCHEMA, *_reference_in(error, manifest.game.config_schema))
                    yield refused(message, location, "Correct game.config_schema.")


def _reference_in(error: SchemaError, schema: JsonObject) -> JsonPath:
    """Where the `$ref` that the error names is written, if it names one."""
    references = ((path, part["$ref"]) for path, part in subschemas(schema) if isinstance(part.get("$ref"), str))
    return next(((*path, "$ref") for path, reference in references if quoted(reference) in error.message), ())


@content_check(
    "manifest.config-keys",
    "No config key is a misspelling of a declared one",
    why="A config schema takes undeclared keys unless it forbids them. The game then never reads the misspelt key, and "
    "plays with its default.",
    fix='Rename it, or declare it. "additionalProperties": false in the schema refuses all such keys.',
)
def config_keys(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    root = manifest.game.config_schema
    undeclared = (
        (label, *found) for label, at, config in every_config(manifest) for found in _undeclared(root, root, config, at)
    )
    for label, path, key, declared in islice(undeclared, _MOST_GUESSES):
        if meant := near_miss(key, declared):
            message = f"{label} sets {quoted(key)}, which the config schema does not declare.{did_you_mean(meant)}"
            yield warn(message, location=source.locate(*path, key, key=True))
    if next(undeclared, None):
        yield Unchecked(f"Only the first {_MOST_GUESSES:,} undeclared keys in {source.name} were looked at.")


def _undeclared(
    root: JsonObject, schema: Any, value: Any, path: JsonPath
) -> Iterator[tuple[JsonPath, str, Iterator[str]]]:
    """Each key that the schema lets through undeclared, with the declared keys that it may stand for."""
    if not isinstance(schema, dict) or not isinstance(value, dict | list):
        return
    schema = resolved(root, schema)
    properties, required = schema.get("properties"), schema.get("required")
    if isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, (dict, list)):  # A call for each cell of a map is slow.
                yield from _undeclared(root, schema.get("items"), item, (*path, index))
    elif isinstance(properties, dict):
        # A closed schema is already a failure that makes the same guess.
        is_open = schema.get("additionalProperties") is not False and "patternProperties" not in schema
        for key, child in value.items():
            if key in properties:
                yield from _undeclared(root, properties[key], child, (*path, key))
            elif is_open:
                yield path, key, _may_stand_for(key, properties, required if isinstance(required, list) else [], value)


def _may_stand_for(key: str, properties: JsonObject, required: list[Any], config: JsonObject) -> Iterator[str]:
    for name in properties:
        # `round` beside `rounds` is another key; a required key that is missing is a failure with the same guess.
        if (key.rstrip("s") != name.rstrip("s")) if name in config else (name not in required):
            yield name
