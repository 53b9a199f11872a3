"""Makes values that fit a JSON Schema which a game sent. It guesses, and a validator decides."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from coworld_author.harness.sidecar import scalars
from coworld_author.harness.sidecar.exchange import compact
from coworld_author.harness.sidecar.patterns import text_matching
from coworld_author.manifest.base import JsonObject
from coworld_author.manifest.game_schemas import target_of
from coworld_author.manifest.schema_limits import limited, search, time_limit

# Steps are counted, so that two episodes give up alike. The clock is for what a validator does in one step.
_STEPS = 4000
_CPU_SECONDS = 0.5
_LARGEST = 200_000
_BYTES_A_STEP = _LARGEST // _STEPS
_MOST_ITEMS = 1000
_TRIES = 6
_DEEPEST = 24
# Below this depth only what is required is written, which ends a schema that refers to itself.
_FULL_DEPTH = 4
_FEW_NUMBERS = 100
_TYPE_KEYWORDS = {
    "object": ("properties", "required", "additionalProperties", "patternProperties", "minProperties"),
    "array": ("items", "prefixItems", "minItems", "contains"),
    "integer": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "string": ("pattern", "format", "minLength", "maxLength"),
}
_PROSE = re.compile(
    r"say|speech|message|chat|talk|comment|reason|rationale|thought|think|explanation|note|summary|justif|analysis|why"
    r"|remark|statement|speak|utterance|dialog|monolog|narrat|taunt|banter|quip|explain|reflection",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Made:
    value: Any
    is_pinned: bool = True
    """Whether the schema listed what could stand in each place but those for prose, so it is likely a legal move."""


class _OutOfStepsError(Exception):
    pass


def made_for(schema: object, variant: int, sentence: str) -> Made | None:
    """Each variant is another value, as far as the schema has room. `sentence` fills free text."""
    try:
        return _made_for(json.dumps(schema), variant, sentence)
    except RecursionError:
        return None


def fits(schema: object, value: object) -> bool:
    with suppress(Exception):  # The schema is the game's, and a validator can raise anything over a bad one.
        validator = _validator(schema)
        with time_limit(_CPU_SECONDS):
            return bool(validator.is_valid(value))
    return False


def _validator(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, FormatChecker, validators
    from referencing import Registry

    draft = validators.validator_for(schema, Draft202012Validator)
    # An empty registry, because the default one fetches references.
    return limited(draft)(schema, format_checker=FormatChecker(), registry=Registry())


@lru_cache(maxsize=64)
def _made_for(schema_json: str, variant: int, sentence: str) -> Made | None:
    schema = json.loads(schema_json)
    with suppress(Exception):  # As in `fits`, or a limit was reached.
        maker = _Maker(schema, sentence)
        with time_limit(_CPU_SECONDS):
            made = maker.make([schema], variant)
        return made if made and len(compact(made.value)) <= _LARGEST else None
    return None


class _Maker:
    def __init__(self, root: Any, sentence: str) -> None:
        self._root, self._sentence, self._validator = root, sentence, _validator(root)
        self._steps = _STEPS

    def make(self, schemas: Sequence[Any], pick: int, depth: int = 0, name: str = "") -> Made | None:
        """A value that fits all the schemas."""
        if depth > _DEEPEST:
            return None
        branches = list(islice(self._branches(list(schemas), {}), 4 * _TRIES))
        # Null is seldom a move, but it is what ends a schema that refers to itself.
        nulls = [branch for branch in branches if branch.get("type") == ["null"]]
        others = [branch for branch in branches if branch.get("type") != ["null"]]
        turn, within = pick % (len(others) or 1), pick // (len(others) or 1)
        others = others[turn:] + others[:turn]
        for branch in nulls + others if depth > _FULL_DEPTH else others + nulls:
            if made := self._in_branch(schemas, branch, within, depth, name):
                return made
        return None

    def _spend(self, steps: int = 1) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise _OutOfStepsError

    def _fits(self, schemas: Sequence[Any], value: Any) -> bool:
        self._spend()
        return all(self._validator.evolve(schema=schema).is_valid(value) for schema in schemas)

    def _branches(self, pending: list[Any], merged: JsonObject) -> Iterator[JsonObject]:
        """Each way through the references and choices, as one flat schema of one type."""
        while pending:
            self._spend()
            schema = pending.pop()
            if schema is False:
                return
            if not isinstance(schema, dict):
                continue
            if key := next((key for key in ("anyOf", "oneOf", "if") if key in schema), None):
                rest = {word: value for word, value in schema.items() if word != key}
                cases = [{"allOf": [schema[key], schema.get("then", True)]}, schema.get("else", True)]
                for option in cases if key == "if" else schema[key]:
                    yield from self._branches([*pending, rest, option], merged)
                return
            pending += [*schema.get("allOf", ()), target_of(self._root, schema.get("$ref"))]
            merged = _merged(merged, schema)
        likely = [kind for kind, keywords in _TYPE_KEYWORDS.items() if any(word in merged for word in keywords)]
        if "type" not in merged and "enum" in merged:
            yield merged
            return
        for kind in merged.get("type", likely or ["string", "integer"]):
            yield merged | {"type": [kind]}

    def _in_branch(self, schemas: Sequence[Any], flat: JsonObject, pick: int, depth: int, name: str) -> Made | None:
        if "enum" in flat or flat["type"][0] not in ("object", "array"):
            found: dict[str, Made] = {}
            for made in self._scalars(flat, pick, name):
                if compact(made.value) not in found and self._fits([*schemas, _type_of(flat)], made.value):
                    found[compact(made.value)] = made
                    if len(found) > pick:
                        return made
            return list(found.values())[pick % len(found)] if found else None
        build = self._object if flat["type"] == ["object"] else self._array
        for attempt in range(_TRIES):
            whole = build(flat, pick + attempt // 2, depth, depth <= _FULL_DEPTH and attempt % 2 == 0)
            if whole is None and (attempt or depth > _FULL_DEPTH):
                break  # A part that it cannot do without has no value.
            if whole and self._fits(schemas, whole.value):
                return whole
        return None

    def _scalars(self, flat: JsonObject, pick: int, name: str) -> Iterator[Made]:
        if "enum" in flat:
            yield from map(Made, flat["enum"])
        elif (kind := flat["type"][0]) in ("integer", "number"):
            low, high = scalars.bounds(flat)
            are_few = low is not None and high is not None and high - low <= _FEW_NUMBERS
            yield from (Made(number, are_few) for number in scalars.numbers(flat, whole=kind == "integer"))
        elif kind == "string":
            is_prose = bool(_PROSE.search(name)) and "pattern" not in flat
            yield from (Made(text, is_prose) for text in scalars.texts(flat, self._sentence, pick))
        else:
            yield from map(Made, (True, False) if kind == "boolean" else (None,))

    def _object(self, flat: JsonObject, pick: int, depth: int, is_full: bool) -> Made | None:
        listed, needed = flat.get("properties", {}), list(flat.get("required", ()))
        for name in needed:  # It grows as it is read.
            needed += [other for other in flat.get("dependentRequired", {}).get(name, ()) if other not in needed]
        least = min(flat.get("minProperties", 0), _MOST_ITEMS)
        is_map = not listed and isinstance(flat.get("additionalProperties", flat.get("patternProperties")), dict)
        least = max(least, is_full and is_map)
        parts: dict[str, Made] = {}
        for name in dict.fromkeys([*listed, *needed, *self._names(flat, least)]):
            room = flat.get("maxProperties", _MOST_ITEMS) - len({*parts, *needed})
            is_wanted = (is_full and name in listed) or len({*parts, *needed}) < least
            if name not in needed and not (is_wanted and room > 0):
                continue
            patterns = [inner for pattern, inner in flat.get("patternProperties", {}).items() if search(pattern, name)]
            own = [listed[name]] if name in listed else []
            if made := self.make(own + patterns or [flat.get("additionalProperties", True)], pick, depth + 1, name):
                parts[name] = made
            elif name in needed:
                return None
        is_pinned = all(part.is_pinned and name in listed for name, part in parts.items())
        return Made({name: part.value for name, part in parts.items()}, is_pinned)

    def _names(self, flat: JsonObject, count: int) -> Iterator[str]:
        """For properties that the schema does not list."""
        for number in range(count):
            yield from (text_matching(pattern, number) for pattern in flat.get("patternProperties", ()))
            if "propertyNames" not in flat:
                yield f"key{number}"
            elif made := self.make([flat["propertyNames"], {"type": "string"}], number, _DEEPEST):
                yield made.value

    def _array(self, flat: JsonObject, pick: int, depth: int, is_full: bool) -> Made | None:
        first, rest = flat.get("prefixItems", []), flat.get("items", True)
        if isinstance(rest, list):  # As older drafts spell it.
            first, rest = rest, flat.get("additionalItems", True)
        contained = flat.get("minContains", 1) if "contains" in flat else 0
        least = max(flat.get("minItems", 0), contained and len(first) + contained)
        count = min(max(least, max(len(first), 1) if is_full else 0), flat.get("maxItems", _MOST_ITEMS))
        if least > _MOST_ITEMS:
            return None
        items: list[Made] = []
        for index in range(int(count)):
            schemas = [first[index] if index < len(first) else rest]
            schemas += [flat["contains"]] if index >= count - contained else []
            if not flat.get("uniqueItems") and len(first) < index < count - contained:
                self._spend(len(compact(items[-1].value)) // _BYTES_A_STEP)
                items.append(items[-1])
                continue
            taken = [item.value for item in items] if flat.get("uniqueItems") else []
            tries = (self.make(schemas, pick + index + more, depth + 1) for more in range(_TRIES))
            if (made := next((each for each in tries if not each or each.value not in taken), None)) is None:
                return None
            items.append(made)
        return Made([item.value for item in items], all(item.is_pinned for item in items))


def _type_of(flat: JsonObject) -> JsonObject:
    return {"type": flat["type"]} if "type" in flat else {}


def _merged(one: JsonObject, other: JsonObject) -> JsonObject:
    """Near enough to what both ask for."""
    merged = dict(one)
    for key, value in other.items():
        if key == "const":
            key, value = "enum", [value]
        elif key == "type":
            value = [value] if isinstance(value, str) else value
        if key not in merged:
            merged[key] = value
        elif key == "type":
            both = [*merged[key], *value]
            whole = ["integer"] if {"integer", "number"} <= set(both) else []
            merged[key] = [kind for kind in value if kind in merged[key]] or whole
        elif key == "enum":
            merged[key] = min(merged[key], value, key=len)
        elif key == "required":
            merged[key] = [*merged[key], *value]
        elif key == "properties":
            shared = {name: {"allOf": [merged[key][name], value[name]]} for name in value if name in merged[key]}
            merged[key] = merged[key] | value | shared
        elif key.startswith(("min", "exclusiveMin")):
            merged[key] = max(merged[key], value)
        elif key.startswith(("max", "exclusiveMax")):
            merged[key] = min(merged[key], value)
        elif key == "items" and isinstance(value, dict):
            merged[key] = {"allOf": [merged[key], value]}
    return merged
