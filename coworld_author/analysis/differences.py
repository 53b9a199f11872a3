"""Reads a payload of any format, and compares two, value by value where they are JSON."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic_core import from_json

from coworld_author.analysis.noise import CLOCKS, NoisyKeys, covers_binary_clock

KeyPath = tuple[str | int, ...]

NOT_JSON = object()
RUN_BYTES = 12
ABSENT = "<absent>"
_DECODER = json.JSONDecoder(parse_constant=str)
_STORABLE_KEY = re.compile(r"[^\ud800-\udfff]{0,1000}")
_MOST_LEAVES = 2_000
_DEEPEST_LEAF = 20
_LARGEST_JSON = 4 * 2**20
# Parsed, a value takes about a hundred bytes however short its text, and several documents are held at once.
_MOST_VALUES = 250_000
_VALUES_KEPT = 100_000
_DEEPEST = 100
_COUNTED = 64
_VALUES_READ = 20_000
_BYTES_COUNTED = 512
_BYTES_READ = 2**17
_LETTERS_A_VALUE = 3
_BLOCK = 4096
_SHOWN = 100
# Fewer than these could be one id or one counter of a shape that we do not know.
_MANY_VALUES = 3
_MANY_BYTES = 17


@dataclass(frozen=True)
class Difference:
    """The first place at which two payloads differ."""

    place: str
    one: str
    other: str
    is_broad: bool
    """Whether too much differs for a stray id or counter to explain it."""
    same_length: bool = True
    """False only for payloads that were compared byte by byte."""
    path: KeyPath | None = None
    offset: int = 0


def parse(data: bytes) -> Any:
    """JSON, or a list for JSON lines; otherwise `NOT_JSON`."""
    if len(data) > _LARGEST_JSON or data.lstrip()[:1] not in (b"{", b"["):
        return NOT_JSON
    if len(data) > _MOST_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        return NOT_JSON
    try:
        return _loads(data)
    except (ValueError, RecursionError):
        try:
            return [_loads(line) for line in data.splitlines() if line.strip()]
        except (ValueError, RecursionError):
            return NOT_JSON


def _loads(data: bytes) -> Any:
    """As `json.loads`, which would build a new decoder for every frame."""
    return _DECODER.decode(data.decode(json.detect_encoding(data), "surrogatepass"))


def can_be_stored(key: str | int) -> bool:
    """A key goes into our records as part of a path. JSON allows half of a surrogate pair, and they do not."""
    return isinstance(key, int) or bool(_STORABLE_KEY.fullmatch(key))


def leaves(value: Any) -> list[tuple[KeyPath, Any]]:
    """The numbers, texts and flags of a parsed payload, each with its path. Of a large one, the shallowest."""
    found, pending = [], list[tuple[KeyPath, Any]]([] if value is NOT_JSON else [((), value)])
    for path, item in pending:
        if not isinstance(item, dict | list):
            found.append((path, item))
        elif len(path) < _DEEPEST_LEAF and len(pending) < _MOST_LEAVES:
            children = item.items() if isinstance(item, dict) else enumerate(item)
            pending += [((*path, key), child) for key, child in children if can_be_stored(key)]
    return found


def comparable_start(data: bytes) -> bytes:
    """JSON too large to parse becomes a smaller document, so that its noise can still be told by key and value.

    It is cut after a count of values, which is the same place in two documents whose numbers differ in length.
    """
    if data.lstrip()[:1] not in (b"{", b"[") or (len(data) < _LARGEST_JSON // 2 and data.count(b",") < _VALUES_KEPT):
        return data
    start = b",".join(data.split(b",", _VALUES_KEPT)[:-1])
    whole_lines = start.rpartition(b"\n")[0]
    if parse(whole_lines) is not NOT_JSON:
        return whole_lines
    try:
        return json.dumps(from_json(start, allow_partial=True)).encode()
    except ValueError:
        return data


def path_text(path: KeyPath) -> str:
    return "$" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)


def difference(
    one: bytes, other: bytes, noise: NoisyKeys, *, now: float | None = None, in_lobby: bool = False
) -> Difference | None:
    """None when only noise differs; its kinds are added to `noise`. `now` is when they were made."""
    if one == other:
        return None
    first, second = parse(one), parse(other)
    if first is NOT_JSON or second is NOT_JSON:
        return _byte_difference(one, other, noise, now)
    found = list(islice(differing_values(first, second, noise, in_lobby=in_lobby), _COUNTED))
    if not found:
        return None
    path, mine, theirs = found[0]
    shown = [value if value is ABSENT else json.dumps(value, ensure_ascii=False)[:_SHOWN] for value in (mine, theirs)]
    return Difference(path_text(path), shown[0], shown[1], len(found) >= _MANY_VALUES, path=path)


def differing_values(
    one: Any, other: Any, noise: NoisyKeys, path: KeyPath = (), *, in_lobby: bool = False
) -> Iterator[tuple[KeyPath, Any, Any]]:
    if one == other:
        return
    if len(path) < _DEEPEST and isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            mine, theirs = one.get(key, ABSENT), other.get(key, ABSENT)
            if mine != theirs and not noise.sets_aside(key, mine, theirs, in_lobby=in_lobby):
                yield from differing_values(mine, theirs, noise, (*path, key), in_lobby=in_lobby)
    elif len(path) < _DEEPEST and isinstance(one, list) and isinstance(other, list):
        for index in range(max(len(one), len(other))):
            mine, theirs = (items[index] if index < len(items) else ABSENT for items in (one, other))
            yield from differing_values(mine, theirs, noise, (*path, index), in_lobby=in_lobby)
    else:
        yield path, one, other


def amounts(one: bytes, other: bytes, noise: NoisyKeys, *, now: float | None = None) -> Counter[KeyPath]:
    """How many values differ in each part. A part is a JSON path without its indexes, or all of a binary payload."""
    if one == other:
        return Counter()
    first, second = parse(one), parse(other)
    if first is not NOT_JSON and second is not NOT_JSON:
        return json_amounts(first, second, noise)
    if len(one) == len(other):
        return +Counter[KeyPath]({(): len(differing_bytes(one, other, noise, now))})
    mine, theirs = runs_in(one[:_BYTES_READ]), runs_in(other[:_BYTES_READ])
    return +Counter[KeyPath]({(): math.ceil(len(mine ^ theirs) / (2 * RUN_BYTES))})


def json_amounts(one: Any, other: Any, noise: NoisyKeys) -> Counter[KeyPath]:
    found = Counter[KeyPath]()
    for path, mine, theirs in islice(differing_values(one, other, noise, in_lobby=True), _VALUES_READ):
        found[tuple(key for key in path if isinstance(key, str))] += _values_in(mine, theirs)
    return found


def _values_in(one: Any, other: Any) -> int:
    """A board may be written as one string."""
    if isinstance(one, str) and isinstance(other, str) and ABSENT not in (one, other):
        return max(1, sum(mine != theirs for mine, theirs in zip(one, other, strict=False)) // _LETTERS_A_VALUE)
    return 1


def differing_bytes(one: bytes, other: bytes, noise: NoisyKeys, now: float | None) -> set[int]:
    return set(islice(_differing_offsets(one, other, noise, now), _BYTES_COUNTED))


def runs_in(data: bytes) -> set[bytes]:
    """Every short run of bytes. Two payloads share the runs of what they have in common, wherever it stands."""
    return {data[start : start + RUN_BYTES] for start in range(max(1, len(data) - RUN_BYTES + 1))}


def _byte_difference(one: bytes, other: bytes, noise: NoisyKeys, now: float | None) -> Difference | None:
    offsets = list(islice(_differing_offsets(one, other, noise, now), _COUNTED))
    same_length = len(one) == len(other)
    if not offsets and same_length:
        return None
    at = offsets[0] if offsets else min(len(one), len(other))
    broad = len(offsets) >= _MANY_BYTES
    return Difference(f"byte {at}", _around(one, at), _around(other, at), broad, same_length, offset=at)


def _differing_offsets(one: bytes, other: bytes, noise: NoisyKeys, now: float | None) -> Iterator[int]:
    length, clock_ends = min(len(one), len(other)), 0
    for start in range(0, length, _BLOCK):
        if one[start : start + _BLOCK] == other[start : start + _BLOCK]:
            continue
        for index in range(start, min(start + _BLOCK, length)):
            if index < clock_ends or one[index] == other[index]:
                continue
            if now and (end := covers_binary_clock(one, other, index, now)):
                clock_ends = end
                noise.met.add(CLOCKS)
            else:
                yield index


def _around(data: bytes, at: int) -> str:
    piece = data[max(0, at - 20) : at + 40]
    return piece.decode() if piece.isascii() and piece.decode().isprintable() else data[at : at + 24].hex(" ")
