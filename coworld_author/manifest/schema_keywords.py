"""Finds what a game's JSON Schema says in vain: validators ignore a keyword that they do not know."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from coworld_author.manifest.base import JsonObject, JsonPath
from coworld_author.manifest.spelling import near_miss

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
