"""Reads a game's waits from its config. No convention names them, so this goes by what real games call them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

from coworld_author.manifest.game_schemas import property_schema, resolved
from coworld_author.manifest.model import Manifest

JOIN_WINDOW_KEY = "player_connect_timeout_seconds"
HOSTED_JOIN_SECONDS = 180.0

_JOINING = re.compile(r"(?<!re)(?<!dis)connect|(?<!re)join|lobby", re.IGNORECASE)
_OUTBOUND = re.compile(r"llm|model|http|api|bedrock", re.IGNORECASE)
_WAITING = re.compile(
    r"time_?out|deadline|wait|window|grace|budget|clock|limit_?(s|ms)|sec(ond)?s$|_ms$|[a-z]Ms$", re.I
)
_MILLISECONDS = re.compile(r"(_ms|[a-z]Ms|[mM]illis(econds)?)$")
_NOT_TIME = re.compile(r"tick|frame|step|turns|rounds|tokens|usd", re.IGNORECASE)
_SECONDS = re.compile(r"(_s|[sS]ec(ond)?s?)$")


@dataclass(frozen=True)
class JoinWindow:
    key: str
    per_second: float | None
    """The key's units in one second; None when it counts something else, such as ticks."""
    seconds: float | None


def join_window(manifest: Manifest, config: Mapping[str, Any], hint: str | None = None) -> JoinWindow | None:
    """How long the game waits for its seats, if its config or schema has a key for that."""
    return next(join_windows(manifest, [config], hint))


def join_windows(
    manifest: Manifest, configs: Iterable[Mapping[str, Any]], hint: str | None = None
) -> Iterator[JoinWindow | None]:
    """`join_window` for each config, reading the schema once."""
    defaults = _candidates(_with_defaults(manifest, {}), hint)
    return (_window(defaults | _candidates(config, hint), hint) for config in configs)


def _candidates(values: Mapping[str, Any], hint: str | None) -> dict[str, Any]:
    if hint:
        return {hint: values[hint]} if hint in values else {}
    named = (key for key in values if _JOINING.search(key) and _WAITING.search(key) and not _OUTBOUND.search(key))
    return {key: values[key] for key in named}


def _window(values: Mapping[str, Any], hint: str | None) -> JoinWindow | None:
    key = hint or (JOIN_WINDOW_KEY if JOIN_WINDOW_KEY in values else next(iter(values), None))
    if key is None:
        return None
    value, per_second = values.get(key), _per_second(key)
    if not _is_number(value):
        return JoinWindow(key, per_second, HOSTED_JOIN_SECONDS if key == JOIN_WINDOW_KEY else None)
    return JoinWindow(key, per_second, value / per_second if per_second else None)


def other_waits(manifest: Manifest, config: Mapping[str, Any]) -> dict[str, float]:
    """The other timeouts in a config, in seconds, by dotted key."""
    return {
        key: value / per_second
        for key, value in _numbers(_with_defaults(manifest, config))
        if _WAITING.search(key) and not _JOINING.search(key) and (per_second := _per_second(key))
    }


def _per_second(key: str) -> float | None:
    if _MILLISECONDS.search(key):
        return 1000
    if _SECONDS.search(key):
        return 1
    return None if _NOT_TIME.search(key) or not re.search("time_?out|deadline|wait|connect|join", key, re.I) else 1


def _with_defaults(manifest: Manifest, config: Mapping[str, Any]) -> dict[str, Any]:
    schema = manifest.game.config_schema
    declared = resolved(schema, schema).get("properties")
    names = declared if isinstance(declared, dict) else {}
    return {**{name: (property_schema(schema, name) or {}).get("default") for name in names}, **config}


def _numbers(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in values.items():
        if isinstance(value, dict) and prefix.count(".") < 3:
            yield from _numbers(value, f"{prefix}{key}.")
        elif _is_number(value):
            yield prefix + key, value


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e12
