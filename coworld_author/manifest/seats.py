"""How many seats a game has, and how their names reach it."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.game_schemas import resolved
from coworld_author.manifest.model import Manifest

TOKENS: JsonPath = ("properties", "tokens")


def declared(schema: Any, *path: str | int) -> Any:
    """What is written at `path`, or None. The platform follows no `$ref` in these places, so neither does this."""
    for key in path:
        schema = schema.get(key) if isinstance(schema, dict) else None
    return schema


def token_faults(config_schema: JsonObject) -> Iterator[tuple[JsonPath, str]]:
    """How the config schema's `tokens` falls short: a path in the schema, and a sentence."""
    required = config_schema.get("required")
    if not isinstance(required, list) or "tokens" not in required:
        yield ("required",), 'The config schema does not list "tokens" under `required`.'
    tokens = declared(config_schema, *TOKENS)
    if not isinstance(tokens, dict):
        yield TOKENS, "The config schema does not describe `tokens` under `properties`."
        return
    if "$ref" in tokens and "type" not in tokens:
        yield TOKENS, "`tokens` is described through a `$ref`, which the platform does not follow here."
        return
    if tokens.get("type") != "array":
        yield (*TOKENS, "type"), '`tokens` is not declared with "type": "array".'
    if declared(tokens, "items", "type") != "string":
        yield (*TOKENS, "items", "type"), 'The items of `tokens` are not declared with "type": "string".'
    unbounded = [key for key in ("minItems", "maxItems") if not isinstance(tokens.get(key), int)]
    if unbounded:
        yield (*TOKENS, unbounded[0]), f"`tokens` needs a whole number, with no point, for {' and '.join(unbounded)}."
    elif tokens["minItems"] > tokens["maxItems"]:
        yield (*TOKENS, "minItems"), "`tokens` has a minItems above its maxItems, so no roster fits."


def seat_bounds(manifest: Manifest) -> tuple[int, int]:
    """The fewest and most seats; the fixture's count if the bounds are broken, which `manifest.tokens` reports."""
    fewest, most = (declared(manifest.game.config_schema, *TOKENS, key) for key in ("minItems", "maxItems"))
    if isinstance(fewest, int) and isinstance(most, int) and fewest <= most:
        return fewest, most
    return len(manifest.certification.players), len(manifest.certification.players)


def stated_seats(config: JsonObject) -> tuple[str, int] | None:
    """The key by which a config states its number of seats, and that number."""
    players, agents = config.get("players"), config.get("num_agents")
    if isinstance(players, list):
        return "players", len(players)
    if isinstance(agents, int) and agents > 0:
        return "num_agents", int(agents)
    return None


def seat_count(manifest: Manifest, config: JsonObject) -> int | None:
    """The seats that the platform infers for a config, or None when only the roster can tell."""
    if stated := stated_seats(config):
        return stated[1]
    fewest, most = seat_bounds(manifest)
    return fewest if fewest == most else None


def declares_names(manifest: Manifest) -> bool:
    """Whether the config schema has `players[].name`, which is how a game asks to be told who is playing."""
    schema = manifest.game.config_schema
    players = declared(schema, "properties", "players")
    item = declared(players, "items")
    if declared(players, "type") != "array" or not isinstance(item, dict):
        return False
    item = resolved(schema, item)
    return item.get("type") == "object" and bool(declared(item, "properties", "name", "type") == "string")


def with_names(manifest: Manifest, config: JsonObject, names: Sequence[str]) -> JsonObject:
    """A copy of `config` with one named entry in `players` for each name, if the game asks for names.

    The config's own entries keep their other keys, and are reused in turn for a larger roster.
    """
    named = copy.deepcopy(config)
    if declares_names(manifest):
        written = config.get("players")
        entries = [entry for entry in written if isinstance(entry, dict)] if isinstance(written, list) else []
        entries = entries or [{}]
        named["players"] = [
            {**copy.deepcopy(entries[slot % len(entries)]), "name": name} for slot, name in enumerate(_distinct(names))
        ]
    return named


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in taken:
            number += 1
            candidate = f"{name} ({number})"
        taken[candidate] = None
    return list(taken)
