"""Puts into words what is wrong with a game's JSON Schema, or with a value that it refuses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.schema_limits import search
from coworld_author.manifest.spelling import closest, near_miss
from coworld_author.manifest.text import MAX_PROBLEMS, printable, quoted, shortened

if TYPE_CHECKING:
    from jsonschema import ValidationError

_HOLDS_ONE = (
    *("items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"),
    *("if", "then", "else", "not", "contentSchema"),
)
_HOLDS_A_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_HOLDS_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLDS_NONE = (
    *("type", "enum", "const", "required", "dependentRequired", "format", "pattern", "uniqueItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("minContains", "maxContains", "minProperties", "maxProperties", "contentEncoding", "contentMediaType"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("$schema", "$id", "$ref", "$anchor", "$dynamicRef", "$dynamicAnchor", "$vocabulary", "$comment"),
)
_KEYWORDS = dict.fromkeys((*_HOLDS_NONE, *_HOLDS_ONE, *_HOLDS_A_LIST, *_HOLDS_BY_NAME))
# What older drafts and other validators call them.
_OTHER_NAMES = {
    "min": "minimum",
    "max": "maximum",
    "ref": "$ref",
    "choices": "enum",
    "regex": "pattern",
    "additionalItems": "items",
    "dependencies": "dependentRequired",
}
_HARMLESS = ("example", "comment")


@dataclass(frozen=True)
class SchemaError:
    """One way in which a value does not fit its schema, or the reason that this cannot be told."""

    path: JsonPath
    message: str
    kind: Literal["value", "schema", "undecided"] = "value"
    """`value`: the instance is wrong. `schema`: the schema is. `undecided`: a limit, or a remote `$ref`."""
    backtracks: bool = False
    """Whether the limit was reached inside one match of a pattern."""
    at_key: bool = False
    """Whether the key at `path` is at fault, and not its value."""
    meant: str | None = None
    """What was probably meant, for a mistyped key or choice."""


def in_our_words(errors: Iterable["ValidationError"]) -> list[SchemaError]:
    found: dict[SchemaError, None] = {}
    for error in errors:
        found.update(dict.fromkeys(islice(_described(error), MAX_PROBLEMS)))
        if len(found) >= MAX_PROBLEMS:
            break
    return list(found)[:MAX_PROBLEMS]


def _described(error: "ValidationError") -> Iterator[SchemaError]:
    path, schema, instance = tuple(error.absolute_path), error.schema, error.instance
    if branch := _closest_branch(error):
        for inner in branch:
            yield from _described(inner)
        return
    if error.validator in ("additionalProperties", "required") and isinstance(schema, dict):
        assert isinstance(instance, dict)
        yield from _key_errors(path, schema, instance)
        return
    # jsonschema starts with the whole value, in Python's spelling.
    message, python_spelling = error.message, repr(instance)
    if message.startswith(python_spelling):
        message = quoted(instance) + message.removeprefix(python_spelling)
    if error.context:
        kinds = dict.fromkeys(quoted(inner.validator_value) for inner in error.context if _is_wrong_type(inner))
        message = f"{quoted(instance)} is not of type {' or '.join(kinds)}" if kinds else message
    meant = None
    if error.validator == "enum" and isinstance(instance, str) and isinstance(error.validator_value, list):
        meant = closest(instance, (choice for choice in error.validator_value if isinstance(choice, str)))
    yield SchemaError(path, printable(shortened(message, 300)), meant=meant)


def _closest_branch(error: "ValidationError") -> list["ValidationError"]:
    """The errors of the branch of a failed union that was probably meant; none if no branch has the value's type."""
    branches: dict[object, list[ValidationError]] = {}
    for inner in error.context or ():
        branches.setdefault(inner.relative_schema_path[0] if inner.relative_schema_path else None, []).append(inner)
    return min(
        (errors for errors in branches.values() if not any(map(_is_wrong_type, errors))),
        # A wrong `const` is a tag that names another branch.
        key=lambda errors: (any(inner.validator in ("const", None) for inner in errors), len(errors)),
        default=[],
    )


def _is_wrong_type(error: "ValidationError") -> bool:
    return error.validator == "type" and not error.relative_path


def _key_errors(path: JsonPath, schema: JsonObject, instance: JsonObject) -> Iterator[SchemaError]:
    """An object's unknown and missing keys, judged together so that a misspelt key is one error and not two."""
    declared, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    required = dict.fromkeys(schema.get("required", ()))
    missing = [key for key in required if key not in instance]
    is_closed = schema.get("additionalProperties") is False
    for key in instance:
        if key in declared or any(search(pattern, key) for pattern in patterns):
            continue
        if is_closed:
            meant = closest(key, (name for name in declared if name not in instance))
        else:
            meant = None if key in required else near_miss(key, missing)
        if meant in missing:
            missing.remove(meant)
        if is_closed or meant:
            verb = "allows" if is_closed else "declares"
            message = f"{quoted(key)} is not a property that the schema {verb}"
            if meant in required:
                message += f", and {quoted(meant)} is required"
            yield SchemaError((*path, key), message, at_key=True, meant=meant)
    for key in missing:
        yield SchemaError(path, f"{quoted(key)} is a required property")


def subschemas(schema: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, JsonObject]]:
    """The schema and each one inside it. Property names, defaults and examples are data, and are not entered."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, held in schema.items():
        if keyword in _HOLDS_ONE:
            yield from subschemas(held, (*path, keyword))
        elif keyword in _HOLDS_A_LIST and isinstance(held, list):
            for index, child in enumerate(held):
                yield from subschemas(child, (*path, keyword, index))
        elif keyword in _HOLDS_BY_NAME and isinstance(held, dict):
            for name, child in held.items():
                yield from subschemas(child, (*path, keyword, name))


def misspelt_keywords(schema: JsonObject) -> Iterator[tuple[JsonPath, str]]:
    """The path of each, and the keyword that was meant. Other unknown keys are annotations, which are allowed."""
    for path, subschema in subschemas(schema):
        for key in subschema:
            if key not in _KEYWORDS and (meant := _meant(key)):
                yield (*path, key), meant


@lru_cache(maxsize=1024)
def _meant(key: str) -> str | None:
    if key.startswith(("x-", "_")) or key in _HARMLESS:
        return None
    return _OTHER_NAMES.get(key) or near_miss(key, _KEYWORDS)
