"""Reads a seat's message as JSON, as words or as bytes, and writes it again with one thing changed."""

import json
import re
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from coworld_author.analysis.differences import NOT_JSON, KeyPath, can_be_stored, parse
from coworld_author.evidence.wrong_moves import Change
from coworld_author.profile import GameProfile

_WORD = re.compile(rb"[^\s,;:=|()\[\]{}]+")
_VERB = re.compile(rb"[A-Za-z_/!]{1,24}")
_DIGITS = re.compile(r"\d+")
_PLACEHOLDER = "\x00changed\x00"
_DEEPEST = 6
_MOST_KEYS = 24
_LONGEST_LABEL = 40
_LONGEST_FIXED_SIZE = 64
_LARGEST_CHANGED = 2**20
_SHOWN = 240


@dataclass(frozen=True)
class Action:
    data: bytes
    is_text: bool

    @cached_property
    def value(self) -> Any:
        return parse(self.data)

    @cached_property
    def words(self) -> list[re.Match[bytes]]:
        return list(_WORD.finditer(self.data))

    def shapes(self, profile: GameProfile) -> list[str]:
        """Actions of one shape have the same fields. A second name takes the first byte or word for a type."""
        if self.value is not NOT_JSON:
            return [_json_shape(self.value, profile)]
        if self.is_text:
            has_verb = len(self.words) > 1 and _VERB.fullmatch(self.words[0][0])
            return ["text", f"text {self.words[0][0].decode()}"] if has_verb else ["text"]
        size = f"{len(self.data)} bytes" if len(self.data) <= _LONGEST_FIXED_SIZE else "many bytes"
        return [size, f"{size} from {self.data[:1].hex()}"] if len(self.data) > 1 else [size]

    def shown(self) -> str:
        """Of a long message, both ends."""
        text = self.data.decode(errors="backslashreplace") if self.is_text else self.data.hex(" ")
        if len(text) > _SHOWN:
            text = f"{text[: _SHOWN // 2]} … {text[-_SHOWN // 2 :]} ({len(self.data):,} bytes)"
        return text if self.is_text and text else f"({'text' if self.is_text else 'binary'}) {text or 'empty'}"


def written_like(original: bytes, message: Any, separators: tuple[str, str] | None = None) -> bytes:
    """JSON lines stay lines, and a last newline stays: a game may split its input there."""
    documents = message if _is_json_lines(original) else [message]
    text = "\n".join(json.dumps(document, separators=separators) for document in documents)
    return text.encode() + original[len(original.rstrip()) :]


def _is_json_lines(data: bytes) -> bool:
    """For data that `parse` has read. The first line of a document that has several is no document."""
    lines = data.strip().splitlines()
    return len(lines) > 1 and parse(lines[0]) is not NOT_JSON


def fields(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each value in a message, lists and objects too. One item stands for a list, but a pair may be a place."""
    if path:
        yield path, value
    if len(path) >= _DEEPEST:
        return
    if isinstance(value, dict):
        # Keys such as "unit7" and "unit9" are one field.
        alike = {_DIGITS.sub("#", key): key for key in reversed(list(value)[:_MOST_KEYS]) if can_be_stored(key)}
        for key in reversed(alike.values()):
            yield from fields(value[key], (*path, key))
    elif isinstance(value, list):
        is_tuple = len(value) <= 3 and not any(isinstance(item, dict | list) for item in value)
        for index, item in enumerate(value if is_tuple else value[:1]):
            yield from fields(item, (*path, index))


def general(path: KeyPath) -> KeyPath:
    return tuple(_DIGITS.sub("#", key) if isinstance(key, str) else key for key in path)


def _json_shape(value: Any, profile: GameProfile) -> str:
    parts = set()
    for path, item in fields(value):
        if isinstance(path[-1], str):
            is_label = path[-1] in profile.message_type_keys.value and isinstance(item, str) and item.isidentifier()
            label = f"={_DIGITS.sub('#', item[:_LONGEST_LABEL])}" if is_label else ""
            parts.add(".".join(map(str, general(path))) + label)
    return json.dumps(sorted(parts)).replace('"', "")


def changed(action: Action, change: Change) -> Action | None:
    """None if this message lacks the field, or would stay as it is."""
    try:
        if change.how == "reframe":
            data = action.data if action.is_text else action.data.decode("latin-1").encode()
            return Action(data, not action.is_text)
        if action.value is not NOT_JSON:
            data = _changed_json(action.data, change)
        else:
            data = _changed_words(action, change) if action.is_text else _changed_bytes(action.data, change)
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration):
        return None
    return Action(data, action.is_text) if data != action.data and len(data) < _LARGEST_CHANGED else None


def _changed_json(data: bytes, change: Change) -> bytes:
    message = holder = parse(data)
    for step in change.path[:-1]:
        holder = holder[_key_in(holder, step)]
    key = _key_in(holder, change.path[-1])
    old = holder[key]
    if change.how == "remove":
        del holder[key]
    elif change.how == "rename":
        holder[change.value] = holder.pop(key)
    elif change.how == "repeat":
        if not isinstance(old, list) or not old:
            return data
        holder[key] = old + old[:1] * min(change.times, 50_000 // (len(json.dumps(old[0])) + 1) + 1)
    elif json.dumps(old) == change.value:
        return data
    else:
        holder[key] = _PLACEHOLDER
    # Written as it is given, since Python would spell 1e999 as Infinity, which is not JSON.
    new = change.value
    if change.how == "extend":
        first = json.loads(new)[:1]
        new = json.dumps(first * _times(change, json.dumps(first)))
    return written_like(data, message, (",", ":")).replace(json.dumps(_PLACEHOLDER).encode(), new.encode())


def _times(change: Change, repeated: Sized) -> int:
    """A saved case may ask for gigabytes."""
    return min(change.times, _LARGEST_CHANGED // max(1, len(repeated)))


def _key_in(holder: Any, step: str | int) -> str | int:
    if not isinstance(holder, dict) or step in holder:
        return step
    return next(str(key) for key in holder if general((key,)) == general((step,)))


def _changed_words(action: Action, change: Change) -> bytes:
    data, word = action.data, action.words[int(change.path[0])]
    if change.how == "remove":
        return data[: max(0, word.start() - 1)] + data[word.end() + (word.start() == 0) :]
    return data[: word.start()] + (change.value * _times(change, change.value)).encode() + data[word.end() :]


def _changed_bytes(data: bytes, change: Change) -> bytes:
    new = bytes.fromhex(change.value)
    if change.how == "extend":
        return data + new * _times(change, new)
    offset = int(change.path[0])
    if change.how == "cut":
        return data[:offset]
    return data if offset + len(new) > len(data) else data[:offset] + new + data[offset + len(new) :]
