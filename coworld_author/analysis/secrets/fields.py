"""Takes a message apart into fields, and says which seat each is about."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from coworld_author.analysis.differences import NOT_JSON, KeyPath, parse
from coworld_author.profile import words_in

_MOST_FIELDS = 2_000
_DEEPEST = 12
_DEEPEST_SEARCH = 90
_LONGEST_TEXT = 400
_MOST_LINES = 50
_BLANK_WORD = re.compile(r"(?i)[\s?*#_.-]*|x{2,}|-1|\W?(hidden|unknown|masked|redacted|secret|none|null|face.?down)\W?")
_NAMES_A_SEAT = re.compile(r"(?i)(slot|seat|player|agent|owner)(_?(id|index))?|name")
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_LAST_KEY = re.compile(r'(?:\.(\w+)|\["(.*)"\])(?:\[[\d*]+\]|\.\*)*$')
_COMMAND = re.compile(r"([A-Za-z_]\w{0,23}):?(?:\s+(.*))?")
_FILLERS = {"my", "your", "own", "all", "you", "self", "player", "seat", "current"}
TOKEN = re.compile(r"\w+(?:[-.]\w+)*")


class Field(NamedTuple):
    path: KeyPath
    pattern: str
    """A JSON path with every index left open, as in `$.seats[*].hand[*]`."""
    place: str
    """The same with only the seat left open, as in `$.seats[*].hand[0]`."""
    value: Any
    seat: int | None = None
    """Whom it is about."""
    is_entry: bool = False
    """Whether it lies in that seat's entry of a list or a map."""
    among: int = 0
    """The length of the list that it is an item of."""


class Roster:
    """The ways in which a message can name a seat."""

    def __init__(self, names: Sequence[str | None]) -> None:
        self.size, self.names = len(names), names
        self._slots: dict[object, int] = {name: slot for slot, name in enumerate(names) if name}
        self._slots |= {spelling: slot for slot in range(self.size) for spelling in (slot, str(slot))}

    def slot_of(self, value: object) -> int | None:
        return self._slots.get(value) if type(value) in (int, str) else None

    def named_in(self, item: Any, *, by_name: bool = True) -> int | None:
        for key, value in item.items() if isinstance(item, dict) else ():
            slot = self.slot_of(value)
            if slot is not None and (by_name or value != self.names[slot]) and _NAMES_A_SEAT.fullmatch(key):
                return slot
        return None

    def is_mentioned(self, slot: int, value: Any) -> bool:
        if isinstance(value, list):
            return any(self.slot_of(item) == slot for item in value)
        if self.slot_of(value) is not None or not isinstance(value, str):
            return self.slot_of(value) == slot
        name = self.names[slot]
        if any(each and each in value for each in self.names):
            return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", value))
        return bool(re.search(rf"(?i)\b(slot|seat|player|agent|p)[\W_]{{0,3}}{slot}\b", value))


def read_message(data: bytes, *, is_text: bool) -> Any:
    """JSON, or lines such as `DEAL wolf` and `STATE turn=3 pot=9` as an object by first word; else `NOT_JSON`."""
    if (value := parse(data)) is not NOT_JSON or not is_text:
        return value
    message: dict[str, Any] = {}
    for line in data[: _MOST_LINES * _LONGEST_TEXT].decode(errors="replace").splitlines()[:_MOST_LINES]:
        if command := _COMMAND.fullmatch(line.strip()):
            words = (command[2] or "").split()
            if words and all("=" in word for word in words):
                message[command[1]] = {key: _typed(rest) for key, _, rest in (word.partition("=") for word in words)}
            else:
                message[command[1]] = _typed(words[0]) if len(words) == 1 else list(map(_typed, words))
    return message or NOT_JSON


def _typed(word: str) -> Any:
    if "," in word:
        return list(map(_typed, word.split(",")))
    return int(word) if re.fullmatch(r"-?[0-9]{1,15}", word) else word


def root_of(message: Any, roster: Roster, viewer: int | None) -> Field:
    """A message such as `{"seat": 2, "card": 9}` is about seat 2, unless it only tells seat 2 who it is."""
    named = roster.named_in(message, by_name=False)
    return Field((), "$", "$", message, None if named == viewer else named)


def children(parent: Field, roster: Roster, only: str | int | None = None) -> Iterator[Field]:
    path, pattern, place, value, seat, is_entry, _ = parent
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        value = _unpacked(value, roster)
    if isinstance(value, dict):
        by_seat = not is_entry and all(roster.slot_of(key) is not None for key in value)
        for key in value if only is None else value.keys() & {only}:
            if by_seat:
                yield Field((*path, key), f"{pattern}.*", f"{place}.*", value[key], roster.slot_of(key), True)
            else:
                step = ".*" if key.isdigit() else _step(key)
                yield Field((*path, key), pattern + step, place + _step(key), value[key], seat, is_entry)
    elif isinstance(value, list) and not isinstance(only, str):
        pattern, size = f"{pattern}[*]", len(value)
        # A game may give its seats aliases, of which some are other seats' names.
        by_name = not is_entry and size < roster.size and all(roster.named_in(item) is not None for item in value)
        # Seats may be counted from one, and then the last has a number that is no slot.
        by_place = size == roster.size and any(roster.named_in(item, by_name=False) is None for item in value)
        for index in range(size) if only is None else range(size)[only : only + 1]:
            item = value[index]
            named = None if is_entry or by_place else roster.named_in(item, by_name=by_name)
            if named is not None or (not is_entry and size == roster.size):
                yield Field((*path, index), pattern, f"{place}[*]", item, index if named is None else named, True, size)
            else:
                yield Field((*path, index), pattern, f"{place}[{index}]", item, seat, is_entry, size)


def _unpacked(text: str, roster: Roster) -> Any:
    """A text may hold JSON, or one word for each seat."""
    if text[:1] in ("[", "{") and (value := parse(text.encode(errors="replace"))) is not NOT_JSON:
        return value
    words = [word.strip() for word in text.split(",")]
    return words if len(words) == roster.size > 1 and not any(" " in word for word in words) else text


@lru_cache(maxsize=4096)
def _step(key: str) -> str:
    return f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{json.dumps(key)}]"


def fields_of(root: Field, roster: Roster) -> list[Field]:
    """The shallowest first, so that a long history cannot crowd out the rest."""
    found = [root]
    for field in found:
        if len(field.path) < _DEEPEST and isinstance(field.value, dict | list | str):
            for child in children(field, roster):
                if len(found) > _MOST_FIELDS:
                    return found[1:]
                found.append(child)
    return found[1:]


def _field_at(root: Field, path: KeyPath, roster: Roster) -> Field | None:
    field: Field | None = root
    for key in path:
        field = field and next(children(field, roster, key), None)
    return field


def fields_at(query: Any, root: Field, roster: Roster, most: int | None = None) -> list[Field]:
    """What a compiled JSON path picks out."""
    from jsonpath.exceptions import JSONPathRecursionError

    try:
        paths = [match.parts for match in query.finditer(root.value)]
    except JSONPathRecursionError:  # The library gives up on `..` at a hundred levels.
        paths = [match.parts for match in query.finditer(_cut_at(root.value, _DEEPEST_SEARCH))]
    return [field for path in paths[:most] if (field := _field_at(root, path, roster))]


def _cut_at(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut_at(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_cut_at(item, depth - 1) for item in value] if depth else None
    return value


def is_blank(value: Any, depth: int = 0) -> bool:
    """Whether a value tells nothing: null, "?", -1, or a list of those."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < _DEEPEST and all(is_blank(item, depth + 1) for item in items)
    return value is None or value == -1 or (isinstance(value, str) and bool(_BLANK_WORD.fullmatch(value)))


def is_count_of(shown: Any, value: Any) -> bool:
    return type(shown) is int and isinstance(value, list | dict) and shown == len(value)


def spelled(value: Any, depth: int = 0) -> str:
    """One text for a value, whatever its case, the order of its items, or the quotes around a number."""
    if not isinstance(value, dict | list):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).casefold()
    if depth >= _DEEPEST:
        return "..."
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{key}:{spelled(item, depth + 1)}" for key, item in value.items())) + "}"
    items = sorted(spelled(item, depth + 1) for item in value)
    return items[0] if len(items) == 1 else "[" + ",".join(items) + "]"


@lru_cache(maxsize=4096)
def key_of(pattern: str) -> str:
    found = _LAST_KEY.search(pattern)
    return (found[1] or found[2]) if found else ""


@lru_cache(maxsize=4096)
def stems(pattern: str) -> frozenset[str]:
    """The words of a field's key, so that `myRole` and `roles` are seen to be one name."""
    return frozenset(word.lower().removesuffix("s") for word in words_in(key_of(pattern))) - _FILLERS


def is_within(pattern: str, outer: str) -> bool:
    return pattern == outer or pattern.startswith((f"{outer}.", f"{outer}["))
