"""Judges configs and results by the JSON Schemas that a game declares, with no network, no disk and a time limit."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.json_document import depth_of
from coworld_author.manifest.schema_faults import SchemaError as SchemaError
from coworld_author.manifest.schema_faults import in_our_words, subschemas
from coworld_author.manifest.schema_limits import BacktrackingError, LimitError, limited, time_limit
from coworld_author.manifest.schema_memory import remembering
from coworld_author.manifest.text import dotted, printable, quoted, shortened

if TYPE_CHECKING:
    from coworld_author.manifest.model import Manifest

MAX_CPU_SECONDS = 5.0
MAX_CONFIG_CPU_SECONDS = 2.0
MAX_SEATS = 100_000
_MAX_REFERENCE_HOPS = 32
_SHALLOW = 20
"""A value nested no deeper than this cannot be what fills the stack."""


def schema_errors(schema: JsonObject, instance: Any, *, seconds: float = MAX_CPU_SECONDS) -> list[SchemaError]:
    """Validate as the platform does, by draft 2020-12 with formats. Paths lead into `instance`. Never raises."""
    return _errors_in_each(schema, [instance], seconds)[0]


def schema_faults(schema: JsonObject) -> list[SchemaError]:
    """What makes `schema` itself invalid. Paths lead into `schema`. Never raises."""
    return list(_faults(json.dumps(schema)))


def config_errors(manifest: "Manifest", config: JsonObject, seats: int) -> list[SchemaError]:
    """Validate a config as the game would receive it, with a token for each seat."""
    return errors_in_configs(manifest, [(config, seats)])[0]


def errors_in_configs(manifest: "Manifest", configs: Sequence[tuple[JsonObject, int]]) -> list[list[SchemaError]]:
    """`config_errors` for each config and its seats, all under one time limit."""
    tried = [
        {**config, "tokens": [f"token-{n}" for n in range(seats)]} for config, seats in configs if seats <= MAX_SEATS
    ]
    found = iter(_errors_in_each(manifest.game.config_schema, tried, MAX_CONFIG_CPU_SECONDS))
    too_many = SchemaError((), f"more than {MAX_SEATS:,} seats are too many to try", "undecided")
    return [next(found) if seats <= MAX_SEATS else [too_many] for _, seats in configs]


def dangling_references(schema: JsonObject) -> Iterator[tuple[JsonPath, str]]:
    """Each `$ref` to a place in this schema that is not there."""
    parts = list(subschemas(schema))
    if not any("$id" in part for _, part in parts[1:]):  # Under an inner `$id`, "#" means something else.
        for path, part in parts:
            reference = part.get("$ref")
            if isinstance(reference, str) and reference.startswith("#/") and target_of(schema, reference) is None:
                yield (*path, "$ref"), reference


def property_schema(schema: JsonObject, name: str) -> JsonObject | None:
    """The schema of a top-level property, with local references followed."""
    properties = resolved(schema, schema).get("properties")
    found = properties.get(name) if isinstance(properties, dict) else None
    return resolved(schema, found) if isinstance(found, dict) else None


def resolved(root: JsonObject, schema: JsonObject) -> JsonObject:
    """`schema` laid over whatever its `$ref` points at in `root`."""
    for _ in range(_MAX_REFERENCE_HOPS):
        target = target_of(root, schema.get("$ref"))
        if not isinstance(target, dict):
            break
        own = {key: value for key, value in schema.items() if key != "$ref"}
        inherited, added = target.get("properties"), own.get("properties")
        if isinstance(inherited, dict) and isinstance(added, dict):
            both = (name for name in added if isinstance(inherited.get(name), dict) and isinstance(added[name], dict))
            own["properties"] = inherited | added | {name: inherited[name] | added[name] for name in both}
        schema = target | own
    return schema


def target_of(root: JsonObject, reference: object) -> object:
    if not isinstance(reference, str) or not re.match(r"#(/|$)", reference):
        return None
    node: Any = root
    for part in unquote(reference).split("/")[1:]:
        try:
            node = node[int(part)] if isinstance(node, list) else node[part.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
    return node


def _errors_in_each(schema: JsonObject, instances: Sequence[Any], seconds: float) -> list[list[SchemaError]]:
    if faults := schema_faults(schema):
        fault = faults[0]
        where = f" at {dotted(fault.path)}" if fault.path else ""
        invalid = SchemaError((), f"the schema is invalid{where}: {fault.message}", "schema")
        return [[fault if fault.kind == "undecided" else invalid] for _ in instances]
    try:
        with time_limit(seconds, len(json.dumps(instances))), remembering(schema) as remembered:
            return [_instance_errors(remembered, instance) for instance in instances]
    except BacktrackingError as error:
        message = f"the pattern {quoted(str(error))} was still backtracking after {seconds:g} s"
        return [[SchemaError((), message, "undecided", backtracks=True)] for _ in instances]
    except LimitError as error:
        return [[SchemaError((), str(error), "undecided")] for _ in instances]
    except RecursionError:
        if max(map(depth_of, instances)) > _SHALLOW:
            return [[SchemaError((), "a value is nested too deep to try", "undecided")] for _ in instances]
        return [[SchemaError((), "the schema refers to itself without end", "schema")] for _ in instances]


@lru_cache(maxsize=16)
def _faults(schema_json: str) -> tuple[SchemaError, ...]:
    # Imported here because it is slow, and episodes can start without it.
    from jsonschema import Draft202012Validator as Validator
    from referencing import Registry

    meta = limited(Validator)(Validator.META_SCHEMA, format_checker=Validator.FORMAT_CHECKER, registry=Registry())
    try:
        with time_limit(MAX_CPU_SECONDS, len(schema_json)):
            errors = in_our_words(meta.iter_errors(json.loads(schema_json)))
    except LimitError:
        return (SchemaError((), "judging the schema itself takes too long", "undecided"),)
    except Exception as error:  # `re.compile` and deep nesting raise more than jsonschema expects.
        return (SchemaError((), f"it cannot be compiled: {shortened(str(error), 200)}", "schema"),)
    # The metaschema's branches can each refuse the same keyword.
    return tuple({error.path: replace(error, kind="schema") for error in errors}.values())


def _instance_errors(schema: JsonObject, instance: Any) -> list[SchemaError]:
    from jsonschema import Draft202012Validator, FormatChecker
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry, because the default one fetches http:// and file:// references.
        validator = limited(Draft202012Validator)(schema, format_checker=FormatChecker(), registry=Registry())
        return in_our_words(validator.iter_errors(instance))
    except Unresolvable as error:
        # For a place that a schema lacks, the library gives the pointer alone, without the "#" that was written.
        is_pointer = getattr(error, "resource", None) is not None and error.ref.startswith("/")
        reference = quoted(f"#{error.ref}" if is_pointer else error.ref)
        if re.match(r"(https?|file|ftp):", error.ref) and getattr(error, "resource", None) is None:
            return [SchemaError((), f"the schema refers to {reference}, which is never fetched", "undecided")]
        return [SchemaError((), f"the schema has a `$ref` that leads nowhere ({reference})", "schema")]
    except (LimitError, RecursionError):
        raise
    except Exception as error:  # Such as a `$ref` to something that is not a schema, or NaN under `multipleOf`.
        return [SchemaError((), f"the schema cannot be applied: {printable(shortened(str(error), 200))}", "schema")]
