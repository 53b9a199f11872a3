"""Turns pydantic's errors into problems in the author's words."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Protocol

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from coworld_author.manifest.base import RULE, JsonPath
from coworld_author.manifest.reporters import BRANCH_TAGS
from coworld_author.manifest.text import Problem, dotted, quoted
from coworld_author.report.record import Location

_KEY_TAG = "[key]"
_EXPECTED = {
    "model_type": "an object",
    "dict_type": "an object",
    "list_type": "a list",
    "string_type": "a string",
    "string_unicode": "valid Unicode text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "literal_error": "{expected}",
    "greater_than": "more than {gt}",
    "greater_than_equal": "{ge} or more",
    "less_than_equal": "{le} or less",
    "string_too_short": "a string that is not empty",
    "string_too_long": "a string of at most {max_length} characters",
    "string_pattern_mismatch": "a string that matches {pattern}",
}


class Locate(Protocol):
    def __call__(self, path: JsonPath, *, key: bool = False) -> Location: ...


def shape_problems(error: ValidationError, locate: Locate) -> list[Problem]:
    """One problem for each cause, in the order of the file."""
    return sorted(
        _problems(error.errors(include_url=False), locate),
        key=lambda problem: (problem.location.line or 0, problem.location.column or 0),
    )


def _problems(errors: list[ErrorDetails], locate: Locate) -> Iterator[Problem]:
    missing: dict[JsonPath, list[str]] = {}
    for error in errors:
        if error["type"] == "missing":
            path = _path(error)
            missing.setdefault(path[:-1], []).append(str(path[-1]))
    for error in errors:
        if error["type"] == "extra_forbidden":
            yield _unknown_key(error["loc"][-1], _path(error, 1), missing, locate)
        elif error["type"] != "missing":
            yield _wrong_value(error, locate)
    for parent, keys in missing.items():
        for key in keys:
            yield Problem(f"{_subject(parent)} has no `{key}`.", f"Add `{key}`; it is required.", locate(parent))


def _path(error: ErrorDetails, drop: int = 0) -> JsonPath:
    parts = error["loc"][: len(error["loc"]) - drop]
    return tuple(part for part in parts if part not in (*BRANCH_TAGS, _KEY_TAG))


def _subject(path: JsonPath) -> str:
    return f"`{dotted(path)}`" if path else "The top level"


def _unknown_key(key: str | int, parent: JsonPath, missing: dict[JsonPath, list[str]], locate: Locate) -> Problem:
    message = f"{_subject(parent)} has an unknown key, {quoted(key)}."
    remedy = "Remove it or correct its spelling: unknown keys are refused."
    for meant in get_close_matches(str(key), missing.get(parent, []), n=1):
        missing[parent].remove(meant)  # A misspelt key is one mistake, not an unknown key and a missing one.
        message, remedy = f"{message} Did you mean {quoted(meant)}?", f"Rename it to {quoted(meant)}."
    return Problem(message, remedy, locate((*parent, key), key=True))


def _wrong_value(error: ErrorDetails, locate: Locate) -> Problem:
    path, kind, context = _path(error), error["type"], error.get("ctx", {})
    if kind == RULE:
        path = (*path, *context.get("at", ()))
        return Problem(f"{_subject(path)} {context['message']}.", context["remedy"], locate(path))
    location = locate(path, key=error["loc"][-1:] == (_KEY_TAG,))
    if kind in ("too_short", "too_long"):
        bound = f"at least {context['min_length']}" if kind == "too_short" else f"at most {context['max_length']}"
        return Problem(f"{_subject(path)} has {len(error['input'])} entries.", f"Give it {bound}.", location)
    if kind not in _EXPECTED:
        return Problem(f"{_subject(path)} is {quoted(error['input'])}: {error['msg']}.", "Correct it.", location)
    expected = _EXPECTED[kind].format(**context).replace("'", '"')
    if context.get("class_name") == "Doc":
        expected = 'an object such as {"type": "text", "value": "…"} or {"type": "uri", "value": "https://…"}'
    return Problem(f"{_subject(path)} is {quoted(error['input'])}, not {expected}.", f"Write {expected}.", location)
