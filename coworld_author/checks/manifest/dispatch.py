"""What the platform writes into a config before each hosted episode. It then validates the config again."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from coworld_author.checks.manifest.common import CONFIG_SCHEMA, content_check, variant_configs
from coworld_author.checks.manifest.configs import schema_obstacle, undecided
from coworld_author.judge.declaration import Blocked, Outcome, Skip, Unchecked, warn
from coworld_author.manifest.base import JsonObject
from coworld_author.manifest.game_schemas import SchemaError, errors_in_configs, resolved
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.seats import declared, declares_names, seat_bounds, seat_count, with_names
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import dotted

_LARGEST_SEED = 2**31 - 1
# Not 0: a schema that refuses only that loses one episode in two billion.
_SEEDS = (_LARGEST_SEED, 1_234_567_890, 1)
# Each is a seat's name and its owner. A seat that no person owns has no owner, and no brackets in its name.
_NAMES = (
    ("Alpha (David B)", "David B"),
    ("Bo", None),
    ("night-owl_2.1:v14", None),
    ("Zoë's 探検家 (José Ñ)", "José Ñ"),
    ("cautious-explorer-with-memory (Maximiliana K)", "Maximiliana K"),
)
_PLAYERS = ("properties", "players")
_MOST_ALL_OF_DEPTH = 4
_MOST_PARTS = 100


class _Config(NamedTuple):
    label: str
    check_id: str
    """The check that judges it as it is written."""
    values: JsonObject
    seats: int


class _Refusal(NamedTuple):
    config: _Config
    error: SchemaError


@content_check(
    "manifest.hosted-seed",
    "The config schema takes every hosted seed",
    why=f"Where a config has an integer `seed`, the platform is reported to replace it in each episode by one from 0 "
    f"to {_LARGEST_SEED}. An episode whose seed the schema refuses never starts.",
    fix=f'Describe `seed` as {{"type": "integer", "minimum": 0, "maximum": {_LARGEST_SEED}}}, or wider. If the game '
    "needs a smaller number, let it take a remainder.",
)
def hosted_seed(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    # The platform knows no other key, so `seed_key` in the settings does not count here.
    seeded = [config for config in _configs(manifest) if type(config.values.get("seed")) is int]
    if not seeded:
        yield Skip("No config has an integer `seed` for the platform to replace.")
        return
    found = _first_refusal(source, manifest, seeded, lambda config: [config.values | {"seed": n} for n in _SEEDS])
    if isinstance(found, _Refusal):
        yield warn(
            f"{found.config.label} has an integer `seed`, so hosted episodes get any from 0 to {_LARGEST_SEED}. "
            f"The config schema refuses some: {found.error.message}.",
            location=source.locate(*CONFIG_SCHEMA, "properties", "seed"),
        )
    elif found:
        yield found


@content_check(
    "manifest.hosted-names",
    "The config schema takes hosted players' names",
    why='The platform overwrites players[].name with names such as "Alpha (David B)", in any script, and adds " (2)" '
    "to a repeat. It writes a declared `owner` only for seats that a person owns. An episode whose names the schema "
    "refuses never starts.",
    fix='Describe `name` as {"type": "string"} with no other limit, keep `owner` optional, and let the game shorten a '
    "name to show it.",
)
def hosted_names(source: ManifestSource, manifest: Manifest) -> Iterator[Outcome]:
    schema = manifest.game.config_schema
    location = source.locate(*CONFIG_SCHEMA, *_PLAYERS, "items", "properties", "name")
    if declares_names(manifest):
        found = _first_refusal(source, manifest, _configs(manifest), lambda config: _named(manifest, config))
        if isinstance(found, _Refusal):
            where = f" at `{dotted(found.error.path)}`" if found.error.path else ""
            message = f"{found.config.label} stops fitting the config schema once it has hosted names"
            yield warn(f"{message}{where}: {found.error.message}.", location=location)
        elif found:
            yield found
    elif not _describes_names(schema):
        yield Skip("The config schema has no players[].name.")
    else:
        yield schema_obstacle(source, manifest) or warn(
            "The platform does not recognise players[].name as it is described, so hosted names never reach the game.",
            'Write "type": "array" in `players`, "type": "object" in its `items`, and "type": "string" in `name`, '
            "outside any `allOf`. Only `items` may be a `$ref`.",
            location=location,
        )


def _configs(manifest: Manifest) -> list[_Config]:
    fewest, _ = seat_bounds(manifest)
    configs = [
        _Config(label, "manifest.variants", values, seat_count(manifest, values) or fewest)
        for label, _, values in variant_configs(manifest)
    ]
    fixture = manifest.certification
    return [*configs, _Config("The fixture", "manifest.fixture", fixture.game_config, len(fixture.players))]


def _first_refusal(
    source: ManifestSource, manifest: Manifest, configs: list[_Config], edits: Callable[[_Config], list[JsonObject]]
) -> _Refusal | Unchecked | None:
    """The first error that an edit brings to a config which fits as it is written."""
    if obstacle := schema_obstacle(source, manifest):
        return obstacle
    as_written = errors_in_configs(manifest, [(config.values, config.seats) for config in configs])
    for config, errors in zip(configs, as_written, strict=True):
        if errors and errors[0].kind == "undecided" and not errors[0].backtracks:
            return undecided(source, errors[0])
        if errors:
            return Blocked(config.check_id, source.name)
    tried = [(config, edited) for config in configs for edited in edits(config)]
    found = errors_in_configs(manifest, [(edited, config.seats) for config, edited in tried])
    for (config, _), errors in zip(tried, found, strict=True):
        for error in errors:
            if error.kind == "undecided":
                return undecided(source, error)
            # Where the config lists no players, the length of the list was our guess.
            if error.path != ("players",) or "players" in config.values:
                return _Refusal(config, error)
    return None


def _named(manifest: Manifest, config: _Config) -> list[JsonObject]:
    """The config with each kind of name in every seat, so that repeats are tried too."""
    schema = manifest.game.config_schema
    owner_schema = declared(resolved(schema, declared(schema, *_PLAYERS, "items")), "properties", "owner")
    kinds = declared(owner_schema, "type")
    takes_owner = "string" in (kinds if isinstance(kinds, list) else [kinds])
    edits = []
    for name, owner in _NAMES:
        players = with_names(manifest, {"players": config.values.get("players")}, [name] * config.seats)["players"]
        for player in players:
            if owner and takes_owner:
                player["owner"] = owner
            elif owner_schema is not None:
                player.pop("owner", None)
        edits.append(config.values | {"players": players})
    return edits


def _describes_names(root: JsonObject) -> bool:
    """Whether a validator, which unlike the platform follows every `$ref` and `allOf`, finds players[].name."""
    found: list[Any] = [root]
    for step in (_PLAYERS, ("items",), ("properties", "name")):
        parts = (part for schema in found for part in _parts(root, schema))
        found = [declared(part, *step) for part in islice(parts, _MOST_PARTS)]
    return any(isinstance(schema, dict) for schema in found)


def _parts(root: JsonObject, schema: Any, depth: int = 0) -> Iterator[JsonObject]:
    if not isinstance(schema, dict):
        return
    schema = resolved(root, schema)
    yield schema
    if depth < _MOST_ALL_OF_DEPTH and isinstance(schema.get("allOf"), list):
        for member in schema["allOf"]:
            yield from _parts(root, member, depth + 1)
