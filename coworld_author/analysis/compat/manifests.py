"""What a league may rely on in a manifest, and which of that a new version has taken away or added."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.game_schemas import config_errors, resolved
from coworld_author.manifest.model import Manifest, name_key
from coworld_author.manifest.seats import TOKENS, seat_bounds, seat_count
from coworld_author.manifest.text import counted, dotted, quoted

_SCHEMA: JsonPath = ("game", "config_schema")
_DEEPEST = 4
_DEEPEST_BRANCH = 3
_LOWER, _UPPER = ("minimum", "exclusiveMinimum", "minItems"), ("maximum", "exclusiveMaximum", "maxItems")


@dataclass(frozen=True)
class Loss:
    message: str
    at: JsonPath
    """In the new manifest."""
    is_certain: bool = True
    """False where only a league with settings of its own would meet it."""


def losses(old: Manifest, new: Manifest) -> Iterator[Loss]:
    if old.game.player_runtime != new.game.player_runtime:
        message = f"The game was {old.game.player_runtime} and is now {new.game.player_runtime}, so no old player fits."
        yield Loss(message, ("game", "player_runtime"))
    if name_key(old.game.name) != name_key(new.game.name):
        message = f"The game was named {quoted(old.game.name)}. Under another name it is a new Coworld, with no league."
        yield Loss(message, ("game", "name"), is_certain=False)
    (fewest, most), (now_fewest, now_most) = seat_bounds(old), seat_bounds(new)
    is_narrower = now_fewest > fewest or now_most < most
    if is_narrower:
        message = f"The game took {fewest} to {most} seats, and now takes {now_fewest} to {now_most}."
        yield Loss(message, (*_SCHEMA, *TOKENS))
    of_keys = list(_in_schema(old.game.config_schema, new.game.config_schema, old, new, ()))
    yield from (loss for loss in of_keys if not (is_narrower and "players" in loss.at))
    places = {variant.id: index for index, variant in enumerate(new.variants)}
    for variant in old.variants:
        if variant.id not in places:
            yield Loss(f"The variant {quoted(variant.id)} is gone.", ("variants",))
            continue
        at: JsonPath = ("variants", places[variant.id], "game_config")
        before, now = (
            seat_count(old, variant.game_config),
            seat_count(new, new.variants[places[variant.id]].game_config),
        )
        if before and now and before != now and not is_narrower:
            yield Loss(f"The variant {quoted(variant.id)} had {counted(before, 'seat')}, and now has {now}.", at)
        seats = before or fewest
        if not (of_keys or is_narrower or config_errors(old, variant.game_config, seats)):
            for error in config_errors(new, variant.game_config, seats)[:1]:
                message = f"The schema refuses the old config of variant {quoted(variant.id)}: {error.message}."
                yield Loss(message, _SCHEMA, is_certain=False)


def _widest(root: JsonObject, schema: Any, depth: int = 0) -> JsonObject:
    """One plain schema that takes all that any branch of a `oneOf` or an `anyOf` does."""
    own = resolved(root, schema) if isinstance(schema, dict) else {}
    if "const" in own:
        own = own | {"enum": [own["const"]]}
    alternatives = _listed(own.get("oneOf") or own.get("anyOf")) if depth < _DEEPEST_BRANCH else []
    if not alternatives:
        return own
    branches = [_widest(root, each, depth + 1) for each in alternatives]
    merged: JsonObject = {}
    if all("type" in each for each in branches):
        types = sorted({str(name) for each in branches for name in _listed(each["type"])})
        merged["type"] = types if len(types) > 1 else "".join(types)
    # A branch for null only makes the key optional.
    valued = [each for each in branches if each.get("type") != "null"] or branches
    if all("enum" in each for each in valued):
        merged["enum"] = [value for each in branches for value in (_listed(each["enum"]) if "enum" in each else [None])]
    for bound in (*_LOWER, *_UPPER):
        if all(isinstance(each.get(bound), int | float) for each in valued):
            merged[bound] = (min if bound in _LOWER else max)(each[bound] for each in valued)
    if all("items" in each for each in valued):
        merged["items"] = {"anyOf": [each["items"] for each in valued]}
    declared = [_declared(root, each) for each in branches]
    keys = dict.fromkeys(key for each in declared for key in each)
    properties = {key: {"anyOf": [each[key] for each in declared if key in each]} for key in keys}
    return merged | own | {"properties": properties | _declared(root, own)}


def _declared(root: JsonObject, schema: JsonObject) -> JsonObject:
    """Its own properties, and those of its `allOf`."""
    parts = [*(resolved(root, part) for part in _listed(schema.get("allOf")) if isinstance(part, dict)), schema]
    items = (item for part in parts if isinstance(part.get("properties"), dict) for item in part["properties"].items())
    return dict(items)


def _properties(root: JsonObject, schema: JsonObject) -> dict[str, JsonObject]:
    return {key: _widest(root, value) for key, value in _declared(root, _widest(root, schema)).items()}


def _name(keys: JsonPath) -> str:
    """In `keys`, 0 stands for every item of an array."""
    return quoted(dotted(keys).replace("[0]", "[]"))


def _place(keys: JsonPath) -> JsonPath:
    return (*_SCHEMA, *(part for key in keys for part in (("items",) if key == 0 else ("properties", key))))


def _in_value(before: JsonObject, now: JsonObject, old: Manifest, new: Manifest, keys: JsonPath) -> Iterator[Loss]:
    if narrowed := _narrowing(before, now):
        yield Loss(f"The config key {_name(keys)} {narrowed[0]}.", _place(keys), narrowed[1])
    elif len(keys) <= _DEEPEST:
        yield from _in_schema(before, now, old, new, keys)
        if "items" in before and "items" in now:
            items = _widest(old.game.config_schema, before["items"]), _widest(new.game.config_schema, now["items"])
            for loss in _in_value(*items, old, new, (*keys, 0)):
                # The platform writes the entries of `players`, and only what the schema declares.
                yield replace(loss, is_certain=False) if keys == ("players",) else loss


def _in_schema(before: JsonObject, now: JsonObject, old: Manifest, new: Manifest, keys: JsonPath) -> Iterator[Loss]:
    roots = old.game.config_schema, new.game.config_schema
    earlier, later = _properties(roots[0], before), _properties(roots[1], now)
    for key, schema in earlier.items():
        if key not in later:
            yield Loss(f"The config key {_name((*keys, key))} is gone.", (*_place(keys), "properties"))
        elif (*keys, key) != ("tokens",):
            yield from _in_value(schema, later[key], old, new, (*keys, key))
    was_required, required = (
        _listed(resolved(*pair).get("required")) for pair in zip(roots, (before, now), strict=True)
    )
    # A key that was only renamed has been told of.
    for key in required if earlier.keys() <= later.keys() else ():
        if key not in was_required:
            message = f"The config key {_name((*keys, key))} is now required."
            yield Loss(message, (*_place(keys), "required"), is_certain=False)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _narrowing(before: JsonObject, now: JsonObject) -> tuple[str, bool] | None:
    """How a key takes less than it did, and whether that is certain to refuse values in use."""
    types, now_types = _listed(before.get("type")), _listed(now.get("type"))
    lost = [each for each in types if each not in now_types and not (each == "integer" and "number" in now_types)]
    if now_types and lost:
        is_related = len(lost) < len(types) or (lost, now_types) == (["number"], ["integer"])
        return f"was of type {quoted(before['type'])}, and is now of type {quoted(now['type'])}", not is_related
    if "enum" in now and (
        gone := [value for value in _listed(before.get("enum")) if value not in _listed(now["enum"])]
    ):
        return f"no longer takes {quoted(gone[0])}", True
    for bound in (*_LOWER, *_UPPER):
        was, limit = before.get(bound), now.get(bound)
        if not (isinstance(was, int | float) and isinstance(limit, int | float)):
            continue
        if limit > was if bound in _LOWER else limit < was:
            return f"had a {bound} of {was}, and now has one of {limit}", False
    return None


def other_changes(old: Manifest, new: Manifest) -> Iterator[str]:
    """What is new or otherwise, and breaks no league."""
    configs = {variant.id: variant.game_config for variant in old.variants}
    for variant in new.variants:
        if variant.id not in configs:
            yield f"the variant {quoted(variant.id)} is new"
        elif variant.game_config != configs[variant.id]:
            yield f"the variant {quoted(variant.id)} has another config"
    before, now = (_properties(each.game.config_schema, each.game.config_schema) for each in (old, new))
    for key, schema in now.items():
        if key not in before:
            yield f"the config key {quoted(key)} is new"
        elif schema.get("default") != before[key].get("default"):
            yield f"the config key {quoted(key)} has another default"
    if seat_bounds(old) != seat_bounds(new):
        yield "the range of seats is another"
