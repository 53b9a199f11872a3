"""Keeps what is sound in a manifest that does not fit the model, so that one fault does not hide the others.

A broken field is left out, and reading it raises `BrokenFieldError`. So a check runs unless it needs that very field.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from coworld_author.manifest.base import BrokenFieldError, BrokenRule, JsonPath, Part
from coworld_author.manifest.layout import bare_type
from coworld_author.manifest.model import Manifest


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
