"""Judges configs and results by the JSON Schemas that a game declares, with no network, no disk and a time limit."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.deadline import OutOfTime, within_cpu_seconds
from coworld_author.manifest.text import dotted, printable, quoted, shortened

if TYPE_CHECKING:
    from jsonschema import ValidationError

    from coworld_author.manifest.model import Manifest

MAX_CPU_SECONDS = 5.0
MAX_ERRORS = 100
MAX_SEATS = 100_000
_MAX_REFERENCE_HOPS = 32


@dataclass(frozen=True)
class SchemaError:
    """One way in which a value does not fit its schema, or the reason that this cannot be told."""

    path: JsonPath
    message: str
    kind: Literal["value", "schema", "undecided"] = "value"
    """`value`: the instance is wrong. `schema`: the schema is. `undecided`: a limit, or a remote `$ref`."""


def schema_errors(schema: JsonObject, instance: Any, *, seconds: float = MAX_CPU_SECONDS) -> list[SchemaError]:
    """Validate as the platform does, by draft 2020-12 with formats. Paths lead into `instance`. Never raises."""
    try:
        return within_cpu_seconds(seconds, _instance_errors, schema, instance)
    except OutOfTime:
        return [_out_of_time(seconds)]


def schema_faults(schema: JsonObject) -> list[SchemaError]:
    """What makes `schema` itself invalid. Paths lead into `schema`. Never raises."""
    try:
        return list(within_cpu_seconds(MAX_CPU_SECONDS, _faults, json.dumps(schema)))
    except OutOfTime:
        return [_out_of_time(MAX_CPU_SECONDS)]


def config_errors(manifest: "Manifest", config: JsonObject, seats: int) -> list[SchemaError]:
    """Validate a config as the game would receive it, with a token for each seat."""
    if seats > MAX_SEATS:
        return [SchemaError((), f"more than {MAX_SEATS:,} seats are too many to try", "undecided")]
    return schema_errors(manifest.game.config_schema, {**config, "tokens": [f"token-{n}" for n in range(seats)]})


def property_schema(schema: JsonObject, name: str) -> JsonObject | None:
    """The schema of a top-level property, with local references followed."""
    properties = resolved(schema, schema).get("properties")
    found = properties.get(name) if isinstance(properties, dict) else None
    return resolved(schema, found) if isinstance(found, dict) else None


def resolved(root: JsonObject, schema: JsonObject) -> JsonObject:
    """`schema` laid over whatever its `$ref` points at in `root`."""
    for _ in range(_MAX_REFERENCE_HOPS):
        target = _target(root, schema.get("$ref"))
        if target is None:
            break
        own = {key: value for key, value in schema.items() if key != "$ref"}
        inherited, added = target.get("properties"), own.get("properties")
        if isinstance(inherited, dict) and isinstance(added, dict):
            own["properties"] = inherited | {
                name: inherited[name] | value
                if isinstance(inherited.get(name), dict) and isinstance(value, dict)
                else value
                for name, value in added.items()
            }
        schema = target | own
    return schema


def _target(root: JsonObject, reference: object) -> JsonObject | None:
    if not isinstance(reference, str) or not re.match(r"#(/|$)", reference):
        return None
    node: Any = root
    for part in unquote(reference).split("/")[1:]:
        try:
            node = node[int(part)] if isinstance(node, list) else node[part.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
    return node if isinstance(node, dict) else None


def _out_of_time(seconds: float) -> SchemaError:
    message = f"the schema was still being applied after {seconds:g} s; a `pattern` may be backtracking"
    return SchemaError((), message, "undecided")


@lru_cache(maxsize=16)
def _faults(schema_json: str) -> tuple[SchemaError, ...]:
    # Imported here because it is slow, and episodes can start without it.
    from jsonschema import Draft202012Validator as Validator
    from referencing import Registry

    meta = Validator(Validator.META_SCHEMA, format_checker=Validator.FORMAT_CHECKER, registry=Registry())
    try:
        errors = _collected(meta.iter_errors(json.loads(schema_json)))
    except Exception as error:  # `re.compile` and deep nesting raise more than jsonschema expects.
        return (SchemaError((), f"it cannot be compiled: {shortened(str(error), 200)}", "schema"),)
    # The metaschema's branches can each refuse the same keyword.
    return tuple({error.path: SchemaError(error.path, error.message, "schema") for error in errors}.values())


def _instance_errors(schema: JsonObject, instance: Any) -> list[SchemaError]:
    from jsonschema import Draft202012Validator, FormatChecker
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        for fault in _faults(json.dumps(schema)):
            where = f" at {dotted(fault.path)}" if fault.path else ""
            return [SchemaError((), f"the schema is invalid{where}: {fault.message}", "schema")]
        # An empty registry, because the default one fetches http:// and file:// references.
        validator = Draft202012Validator(schema, format_checker=FormatChecker(), registry=Registry())
        return _collected(validator.iter_errors(instance))
    except Unresolvable as error:
        reference = quoted(error.ref)
        if re.match(r"(https?|file|ftp):", error.ref) and getattr(error, "resource", None) is None:
            return [SchemaError((), f"the schema refers to {reference}, which is never fetched", "undecided")]
        return [SchemaError((), f"the schema has a `$ref` that leads nowhere ({reference})", "schema")]
    except RecursionError:
        return [SchemaError((), "the schema refers to itself without end, or the value is nested too deep", "schema")]
    except Exception as error:  # Such as a `$ref` to something that is not a schema, or NaN under `multipleOf`.
        return [SchemaError((), f"the schema cannot be applied: {printable(shortened(str(error), 200))}", "schema")]


def _collected(errors: Iterator["ValidationError"]) -> list[SchemaError]:
    from jsonschema.exceptions import best_match

    found: dict[SchemaError, None] = {}
    for error in errors:
        found.update(dict.fromkeys(_described(best_match([error]))))
        if len(found) >= MAX_ERRORS:
            break
    return list(found)[:MAX_ERRORS]


def _described(error: "ValidationError") -> Iterator[SchemaError]:
    path = tuple(error.absolute_path)
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        declared, patterns = error.schema.get("properties", {}), error.schema.get("patternProperties", {})
        for key in error.instance if isinstance(error.instance, dict) else ():
            if key not in declared and not any(re.search(pattern, key) for pattern in patterns):
                yield SchemaError((*path, key), f"{quoted(key)} is not a property that the schema allows")
        return
    # jsonschema starts with the whole value, in Python's spelling.
    message, python_spelling = error.message, repr(error.instance)
    if message.startswith(python_spelling):
        message = quoted(error.instance) + message.removeprefix(python_spelling)
    yield SchemaError(path, printable(shortened(message, 300)))
