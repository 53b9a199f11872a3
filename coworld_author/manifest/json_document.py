"""JSON with positions. The standard parser decides what is valid; places are looked up only when asked for."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from coworld_author.manifest.base import JsonPath
from coworld_author.manifest.syntax import json_cause
from coworld_author.manifest.text import MAX_NESTING, SourceText, TooLargeError, UnreadableError
from coworld_author.report.record import Location

MAX_VALUES = 1_000_000

_CONTAINERS = (dict, list)
_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[ \t\n,:]*")
_BRACKET_OR_STRING = re.compile(r'[\[\]{}]|"(?:[^"\\]++|\\.)*+"?')


class _Member(NamedTuple):
    key_at: int
    value_at: int
    earlier_key_at: int | None = None


class JsonDocument:
    """A parsed file. Making one raises `UnreadableError`, naming the cause, if the text is not JSON."""

    def __init__(self, source: SourceText, what_it_holds: str | None = None) -> None:
        self.source, self._what_it_holds = source, what_it_holds
        self._repeats_a_key = False
        self._members_at: dict[int, dict[str | int, _Member]] = {}
        self.value = self._parse()

    def locate(self, path: JsonPath, *, key: bool = False) -> Location:
        """The place of a value (or of its key), or of its nearest ancestor that exists."""
        start = self._skip(0)
        member = _Member(start, start)
        for depth, part in enumerate(path):
            child = self._members(member.value_at).get(part)
            if child is None:
                return self.source.location(member.value_at, path[:depth])
            member = child
        return self.source.location(member.key_at if key else member.value_at, path)

    def repeated_keys(self) -> Iterator[tuple[JsonPath, Location]]:
        """Each key that an object has more than once, with the place of the one that is overridden."""
        pending: list[tuple[JsonPath, int]] = [((), self._skip(0))] if self._repeats_a_key else []
        for path, start in pending:
            for name, member in self._members(start).items():
                pending.append(((*path, name), member.value_at))
                if member.earlier_key_at is not None:
                    yield (*path, name), self.source.location(member.earlier_key_at)

    def non_finite_numbers(self) -> Iterator[JsonPath]:
        """Where there is NaN, an infinity, or a number too large for a double."""
        return _non_finite(self.value, ())

    def _skip(self, offset: int) -> int:
        match = _BETWEEN_VALUES.match(self.source.text, offset)
        return match.end() if match else offset

    def _members(self, start: int) -> dict[str | int, _Member]:
        text = self.source.text
        if start in self._members_at or text[start] not in "{[":
            return self._members_at.get(start, {})
        members: dict[str | int, _Member] = {}
        offset = self._skip(start + 1)
        while text[offset] not in "}]":
            key_at = offset
            name: str | int = len(members)
            if text[start] == "{":
                name, offset = _DECODER.raw_decode(text, offset)
                offset = self._skip(offset)
            # The last of a repeated key wins, as it does in the value.
            members[name] = _Member(key_at, offset, members[name].key_at if name in members else None)
            offset = self._skip(_DECODER.raw_decode(text, offset)[1])
        self._members_at[start] = members
        return members

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        self._repeats_a_key |= len(made) < len(pairs)
        return made

    def _parse(self) -> Any:
        source = self.source
        try:
            value = json.loads(source.text, object_pairs_hook=self._object)
        except json.JSONDecodeError as error:
            raise source.unreadable(*json_cause(source.text, error, self._what_it_holds)) from error
        except ValueError as error:
            digits = re.search(r"(?<!\d)\d{640}", source.text)
            offset = digits.start() if digits else 0
            raise source.unreadable("A number has too many digits.", "Write it as a string.", offset) from error
        except RecursionError as error:
            # The official tool has the same parser, so this one is no limit of ours.
            raise UnreadableError(self._too_deep().problem) from error
        # A value that a repeated key overrides is not in `value`, but looking for places reads it.
        if depth_of(value) > MAX_NESTING or (self._repeats_a_key and _too_deep_at(source.text) is not None):
            raise self._too_deep()
        if _count(value) > MAX_VALUES:
            message = f"The file has more than {MAX_VALUES:,} values outside its configs."
            raise source.too_large(message, "Ship large data in the game's image.", 0)
        return value

    def _too_deep(self) -> TooLargeError:
        message = f"Values are nested more than {MAX_NESTING} deep."
        return self.source.too_large(message, "Flatten the structure.", _too_deep_at(self.source.text) or 0)


def depth_of(value: Any) -> int:
    """How many lists and objects are nested in one another."""
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, _CONTAINERS)]:
        depth += 1
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return depth


def _count(value: Any) -> int:
    """The values that could each become an error of the model. It does not look inside a config."""
    if isinstance(value, dict):
        return len(value) + sum(_count(child) for key, child in value.items() if key != "game_config")
    if isinstance(value, list):
        return len(value) + sum(map(_count, value))
    return 0


def _too_deep_at(text: str) -> int | None:
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth > MAX_NESTING:
            return token.start()
    return None


def _non_finite(value: Any, path: JsonPath) -> Iterator[JsonPath]:
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, child in children:
        if isinstance(child, _CONTAINERS):
            yield from _non_finite(child, (*path, name))
        elif isinstance(child, float) and not math.isfinite(child):
            yield (*path, name)
