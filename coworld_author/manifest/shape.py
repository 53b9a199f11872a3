"""A manifest that does not fit the model: its problems in the author's words, and what is still sound in it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Protocol, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from coworld_author.manifest.base import RULE, BrokenFieldError, BrokenRule, JsonPath, Part
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.runnables import BRANCH_TAGS
from coworld_author.manifest.spelling import closest, did_you_mean
from coworld_author.manifest.text import MAX_PROBLEMS, Problem, counted, dotted, quoted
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
_DOC = '{"type": "text", "value": "…"} or {"type": "uri", "value": "https://…"}'
# Older manifests lack these.
_HOW_TO_ADD: dict[JsonPath, str] = {
    ("game", "docs"): f'Add "docs": {{"readme": …}}, where the README is {_DOC}.',
    ("game", "docs", "readme"): f'Add "readme", with the rules and how to start playing, as {_DOC}.',
}


def bare_type(annotation: Any) -> Any:
    """The annotation without its constraints and its `| None`."""
    if get_origin(annotation) is Annotated:
        return bare_type(get_args(annotation)[0])
    options = [option for option in get_args(annotation) if option is not type(None)]
    return bare_type(options[0]) if get_origin(annotation) in (Union, UnionType) and len(options) == 1 else annotation


def fields_of(annotation: Any) -> dict[str, FieldInfo]:
    """By the key that authors write; those of every branch for a union, and none for what is not an object."""
    kind = bare_type(annotation)
    if get_origin(kind) in (Union, UnionType):
        return {key: field for option in get_args(kind) for key, field in fields_of(option).items()}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {field.alias or name: field for name, field in kind.model_fields.items()}
    return {}


def fields_at(root: type[BaseModel], path: JsonPath) -> dict[str, FieldInfo]:
    kind: Any = root
    for part in path:
        if get_origin(bare_type(kind)) in (list, dict):
            kind = get_args(bare_type(kind))[-1]
        elif field := fields_of(kind).get(str(part)):
            kind = field.annotation
        else:
            return {}
    return fields_of(kind)


def home_of(root: type[BaseModel], parent: JsonPath, key: str) -> JsonPath | None:
    """The object, one level above or below `parent`, that takes `key`; None unless there is exactly one."""
    below = [(*parent, name) for name, field in fields_at(root, parent).items() if key in fields_of(field.annotation)]
    above = [parent[:-1]] if parent and key in fields_at(root, parent[:-1]) else []
    homes = below + above
    return homes[0] if len(homes) == 1 else None


class Locate(Protocol):
    def __call__(self, path: JsonPath, *, key: bool = False) -> Location: ...


class Misfit:
    """How a document falls short of its model: one problem for each cause."""

    def __init__(self, error: ValidationError, root: type[BaseModel], document: object, locate: Locate) -> None:
        self._root, self._document, self._locate = root, document, locate
        self._problems: list[Problem] = []
        self.untold = max(error.error_count() - MAX_PROBLEMS, 0)
        self.broken: set[JsonPath] = set()
        """The values that are wrong, or that are absent and should not be."""
        errors = error.errors(include_url=False)[:MAX_PROBLEMS]
        # Missing keys come last, since a misspelt or misplaced key explains one.
        for details in sorted(errors, key=lambda details: details["type"] == "missing"):
            if details["type"] == "extra_forbidden":
                self._unknown_key(_path(details["loc"][:-1]), str(details["loc"][-1]))
            elif details["type"] == "missing":
                self._missing_key(_path(details["loc"]))
            elif details["type"] == RULE:
                self._broken_rule(details)
            else:
                self.broken.add(_path(details["loc"]))
                self._problems.append(self._wrong_value(details))

    def problems(self, rules: Iterable[BrokenRule] = ()) -> tuple[Problem, ...]:
        """In the order of the file, with any further `rules`."""
        found = {str(problem): problem for problem in (*self._problems, *map(self._rule_problem, rules))}
        ordered = sorted(found.values(), key=lambda problem: (problem.location.line or 0, problem.location.column or 0))
        if self.untold:
            ordered.append(Problem(f"{self.untold:,} more are not shown.", "Fix those above first.", self._locate(())))
        return tuple(ordered)

    def _written(self, path: JsonPath) -> bool:
        value = self._document
        for part in path:
            if (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
                value = value[part]  # type: ignore[index]
            else:
                return False
        return True

    def _unknown_key(self, parent: JsonPath, key: str) -> None:
        message = f"{_subject(parent)} has an unknown key, {quoted(key)}."
        free = [name for name in fields_at(self._root, parent) if not self._written((*parent, name))]
        home = home_of(self._root, parent, key)
        if home is not None and not self._written((*home, key)):
            self.broken.add((*home, key))
            remedy = f"Move it into `{dotted(home)}`." if home else "Move it to the top level."
        elif meant := closest(key, free):
            self.broken.add((*parent, meant))
            message, remedy = message + did_you_mean(meant), f"Rename it to {quoted(meant)}."
        else:
            remedy = "Remove it: unknown keys are refused."
        self._problems.append(Problem(message, remedy, self._locate((*parent, key), key=True)))

    def _missing_key(self, path: JsonPath) -> None:
        if path in self.broken:
            return
        self.broken.add(path)
        parent, key = path[:-1], str(path[-1])
        field = fields_at(self._root, parent).get(key)
        remedy = _HOW_TO_ADD.get(path) or f"Add `{key}`. {field.description if field else 'It is required.'}"
        self._problems.append(Problem(f"{_subject(parent)} has no `{key}`.", remedy, self._locate(parent)))

    def _broken_rule(self, details: ErrorDetails) -> None:
        path, context = _path(details["loc"]), details["ctx"]
        if not context.get("between_fields"):
            self.broken.add(path)
        rule = BrokenRule(context["message"], context["remedy"], (*path, *context.get("at", ())))
        self._problems.append(self._rule_problem(rule))

    def _rule_problem(self, rule: BrokenRule) -> Problem:
        return Problem(f"{_subject(rule.at)} {rule.message}.", rule.remedy, self._locate(rule.at))

    def _wrong_value(self, details: ErrorDetails) -> Problem:
        path, kind, context, value = _path(details["loc"]), details["type"], details.get("ctx", {}), details["input"]
        subject, location = _subject(path), self._locate(path, key=details["loc"][-1:] == (_KEY_TAG,))
        if kind in ("too_short", "too_long"):
            bound = f"at least {context['min_length']}" if kind == "too_short" else f"at most {context['max_length']}"
            return Problem(f"{subject} has {counted(len(value), 'item')}.", f"Give it {bound}.", location)
        if kind not in _EXPECTED:
            return Problem(f"{subject} is {quoted(value)}: {details['msg']}.", "Correct it.", location)
        expected = _EXPECTED[kind].format(**context).replace("'", '"')
        message, remedy = f"{subject} is {quoted(value)}, not {expected}.", f"Write {expected}."
        if context.get("class_name") == "Doc":
            remedy = _as_a_doc(value)
        elif kind == "literal_error" and isinstance(value, str) and " or " in expected:
            message += did_you_mean(closest(value, re.findall(r'"(.*?)"', expected)))
        elif kind == "list_type" and path[-1:] == ("run",):
            remedy = 'Write a list with one argument in each item, such as ["python", "-m", "game"].'
        elif kind == "string_type" and isinstance(value, int | float):
            remedy = f'Put it in quotes: "{quoted(value)}".'
        return Problem(message, remedy, location)


def _as_a_doc(written: object) -> str:
    if not isinstance(written, str):
        return f"Write {_DOC}."
    kind = "uri" if written.startswith(("http://", "https://")) else "text"
    value = quoted(written) if len(written) < 70 else '"…"'
    return f'A bare string is the older form. Wrap it: {{"type": "{kind}", "value": {value}}}.'


def _path(location: JsonPath) -> JsonPath:
    return tuple(part for part in location if part not in (*BRANCH_TAGS, _KEY_TAG))


def _subject(path: JsonPath) -> str:
    return f"`{dotted(path)}`" if path else "The top level"


def salvage(document: Any, broken: Iterable[JsonPath]) -> tuple[Manifest | None, list[BrokenRule]]:
    """The manifest without the values at `broken`, and the rules between fields that pydantic never reached."""
    salvager = _Salvager(broken)
    try:
        return salvager.value(Manifest, document, ()), salvager.rules
    except BrokenFieldError:
        return None, []


class _Salvager:
    def __init__(self, broken: Iterable[JsonPath]) -> None:
        self._broken = set(broken)
        self._holds_broken = {path[:length] for path in self._broken for length in range(len(path) + 1)}
        self.rules: list[BrokenRule] = []

    def value(self, annotation: Any, written: Any, path: JsonPath) -> Any:
        kind = bare_type(annotation)
        if path in self._broken:
            raise BrokenFieldError
        if isinstance(written, dict) and isinstance(kind, type) and issubclass(kind, Part):
            return self._part(kind, written, path)
        if isinstance(written, list) and get_origin(kind) is list:
            return [self.value(get_args(kind)[0], item, (*path, index)) for index, item in enumerate(written)]
        if path in self._holds_broken:
            raise BrokenFieldError
        if kind is str:
            return written  # The common case; other values may need coercing.
        try:
            return TypeAdapter(annotation).validate_python(written)
        except ValidationError as error:
            raise BrokenFieldError from error

    def _part(self, model: type[Part], written: dict[str, Any], path: JsonPath) -> Part:
        part = model.model_construct()
        for name, field in model.model_fields.items():
            key = field.alias or name
            try:
                if key in written or (*path, key) in self._broken:
                    part.__dict__[name] = self.value(field.annotation, written.get(key), (*path, key))
            except BrokenFieldError:
                part.__dict__.pop(name, None)
        with suppress(BrokenFieldError):
            for rule in part.broken_rules():
                self.rules.append(rule._replace(at=(*path, *rule.at)))
        return part
