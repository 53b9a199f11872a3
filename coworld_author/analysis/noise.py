"""What differs between two runs of one game without being the game: tokens, names, clocks, ids, the seed's echo.

Noise is told by its value, or by a key that the settings declare. A guessed key only says which value to expect.
"""

import json
import re
import struct
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from coworld_author.evidence.episode_record import EpisodeRecord, IdPlace
from coworld_author.evidence.recorders import TOKEN_SHAPE
from coworld_author.profile import GameProfile, Names, Source

LOBBY_COUNTERS = "lobby counters"
SEED_ECHO = "the seed's echo"
CLOCKS = "clock times"
IDS = "episode ids"
FIRST_FRAME = "<first>"
"""Stands beside the topics, because a game's welcome may be the only frame that holds an id."""
WORD = re.compile(rb"[\w+/-]+")

_TEXT_CLOCK = re.compile(
    rb"(?P<date>\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"  # ISO 8601
    rb"|(?<![\d.:])\d\d:\d\d:\d\d(?:\.\d+)?"
    rb"|(?<![\d.])(?P<epoch>(?:1[7-9]|2[01])\d{8})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"  # seconds to nanoseconds
)
_DIGITS = re.compile(rb"[0-9][0-9][0-9:][0-9][0-9]|[0-9]{4}-")
# A reading may be in any time zone, or be a deadline.
_DAY = 86_400
_ENCODINGS = (("d", 1), ("d", 10**3), ("Q", 10**9), ("Q", 10**6), ("Q", 10**3), ("I", 1))
_UNITS = (
    (re.compile(r"(^|_)(ns|nanos)|[a-z](Ns|Nanos)$"), 10**9),
    (re.compile(r"(^|_)(us|micros)$|[a-z](Us|Micros)$"), 10**6),
    (re.compile(r"(^|_)(ms|millis)|[a-z](Ms|Millis)"), 10**3),
    (re.compile(r"_s$|(^|_)sec|[a-z]Sec"), 1),
)
_WRITTEN_DURATION = re.compile(r"[\d.]+ ?[mnuµ]?s")

_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RECOGNISABLE_SEED = 100_000
_LEAST_TELLING_SEED = 10
_SHORTEST_NAME = 4
_ID_SHAPE = re.compile(r"(?=.*\d)[\w+/=-]{6,64}")
_HOSTED_TOKEN = re.compile(r"[\w-]{16,64}")


def mask_clocks(data: bytes, now: float | None = None) -> bytes:
    """With `now`, a date far from it is left: it is the game's own.

    The stand-in is a digit, so that JSON stays JSON whether the reading was a number or in a string.
    """
    if not _DIGITS.search(data):  # Much quicker, and most binary frames have none.
        return data
    if now is None:
        return _TEXT_CLOCK.sub(b"0", data)
    days = {datetime.fromtimestamp(now + shift, UTC).date().isoformat().encode() for shift in (-_DAY, 0, _DAY)}

    def masked(reading: re.Match[bytes]) -> bytes:
        if reading["date"] and reading["date"] not in days:
            return reading[0]
        if reading["epoch"] and abs(int(reading["epoch"]) - now) > _DAY:
            return reading[0]
        return b"0"

    return _TEXT_CLOCK.sub(masked, data)


def covers_binary_clock(one: bytes, other: bytes, index: int, now: float) -> int | None:
    """If byte `index` lies inside a packed reading of about `now` in both buffers, return where it ends."""
    for code, scale in _ENCODINGS:
        width = struct.calcsize(code)
        for start in range(max(0, index - width + 1), min(index, min(len(one), len(other)) - width) + 1):
            for order in "<>":
                readings = [struct.unpack_from(order + code, data, start)[0] / scale for data in (one, other)]
                if all(abs(reading - now) < _DAY for reading in readings):
                    return start + width
    return None


class Mask:
    """Replaces the noise that one episode's own record explains, and notes which kinds it met."""

    def __init__(self, record: EpisodeRecord) -> None:
        self.met: set[str] = set()
        self._began = record.began
        self._literals: list[tuple[str, bytes, bytes]] = []
        # Local runs of one fixture have the same names.
        for seat in record.seats if record.origin == "hosted" else ():
            if seat.name and len(seat.name) >= _SHORTEST_NAME:
                forms = {seat.name.encode(errors="replace"), json.dumps(seat.name)[1:-1].encode()}
                self._literals += [("names", form, b"<name>") for form in forms]
        self._literals.sort(key=lambda entry: -len(entry[1]))
        if record.seed and _RECOGNISABLE_SEED <= record.seed < 2**32:
            written = [form % record.seed for form in (b"%d", b"%x", b"%X")]
            packed = [struct.pack(form, record.seed) for form in ("<I", ">I")]
            self._literals += [(SEED_ECHO, echo, b"1" * len(echo)) for echo in (*written, *packed)]

    def __call__(self, data: bytes) -> bytes:
        for kind, literal, stand_in in self._literals:
            data = self._noting(kind, data, data.replace(literal, stand_in))
        data = self._noting("tokens", data, TOKEN_SHAPE.sub(b"<token>", data))
        data = self._noting(IDS, data, _UUID.sub(b"<id>", data))
        return self._noting(CLOCKS, data, mask_clocks(data, self._began))

    def _noting(self, kind: str, before: bytes, after: bytes) -> bytes:
        if before != after:
            self.met.add(kind)
        return after


def without_id(data: bytes, where: IdPlace) -> bytes:
    """For frames that are not JSON. In JSON, an id is known by its key."""
    if where.form == "bytes":
        start, length = map(int, where.place)
        return data[:start] + bytes(len(data[start : start + length])) + data[start + length :]
    word = next(islice(WORD.finditer(data), int(where.place[0]), None), None) if where.form == "word" else None
    return data[: word.start()] + b"<id>" + data[word.end() :] if word else data


def looks_like_an_id(value: object) -> bool:
    return isinstance(value, str | int) and bool(_ID_SHAPE.fullmatch(str(value)))


@dataclass
class NoisyKeys:
    """Tells whether the two values that two episodes have under one JSON key differ as noise does."""

    profile: GameProfile
    seeds: tuple[int | None, int | None] = (None, None)
    seconds: float = _DAY
    """From the start of the earlier episode to the end of the later. No clock can have moved further."""
    carried: frozenset[str] = frozenset()
    """The keys of the ids that scripted seats had to carry over."""
    met: set[str] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)
    """Keys that were set aside although their numbers could as well be play."""

    def sets_aside(self, key: str, one: Any, other: Any, *, in_lobby: bool = False) -> bool:
        if kind := self.kind_of(key, one, other, in_lobby=in_lobby):
            self.met.add(f"{kind} (`{key}`)")
        elif _is_number(one) and _is_number(other) and key in self.profile.clock_keys:
            self.met.add(f"what may be clock times (`{key}`)")
            self.doubtful.add(key)
        else:
            return False
        return True

    def kind_of(self, key: str, *values: Any, in_lobby: bool = False) -> str | None:
        profile = self.profile
        are_telling = all((seed or 0) >= _LEAST_TELLING_SEED for seed in self.seeds)
        if are_telling and [str(value) for value in values] == [str(seed) for seed in self.seeds]:
            return SEED_ECHO
        if in_lobby and _is_named(key, profile.lobby_keys, _may_count_the_lobby(values)):
            return LOBBY_COUNTERS
        if key in profile.clock_keys and _is_named(key, profile.clock_keys, self._are_durations(key, values)):
            return CLOCKS
        are_ids = all(map(looks_like_an_id, values))
        if _is_named(key, profile.id_keys, are_ids) or (
            (key in profile.maybe_id_keys or key in self.carried) and are_ids
        ):
            return IDS
        if _is_named(key, profile.token_keys, all(map(_are_tokens, values))):
            return "tokens"
        # A game that was given no seed may tell the one that it drew.
        if _is_named(key, profile.seed_echo_keys, all(_is_number(item) or looks_like_an_id(item) for item in values)):
            return SEED_ECHO
        return None

    def _are_durations(self, key: str, values: tuple[Any, ...]) -> bool:
        """Measured time has a unit or a fraction, and two readings are no further apart than the episodes are."""
        if all(isinstance(value, str) and _WRITTEN_DURATION.fullmatch(value) for value in values):
            return True
        per_second = next((scale for unit, scale in _UNITS if unit.search(key)), None)
        readings = [_leaves(value) for value in values]
        numbers = [number for reading in readings for number in reading]
        if not all(map(_is_number, numbers)):
            return False
        if per_second is None and numbers and all(isinstance(number, int) for number in numbers):
            return False
        furthest = self.seconds * (per_second or 1000)
        return all(max(pair) - min(pair) <= furthest for pair in zip(*readings, strict=False))


def _is_named(key: str, names: Names, values_fit: bool) -> bool:
    return key in names and (values_fit or names.source == Source.SETTINGS)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30


def _leaves(value: Any) -> list[Any]:
    leaves, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending += item.values() if isinstance(item, dict) else item
        elif item is not None:
            leaves.append(item)
    return leaves


def _are_tokens(value: Any) -> bool:
    return all(isinstance(leaf, str) and _HOSTED_TOKEN.fullmatch(leaf) for leaf in _leaves(value))


def _may_count_the_lobby(values: tuple[Any, ...]) -> bool:
    """A count, or a list of who is there. Rows of numbers of one length are a board."""
    if not all(isinstance(value, list) for value in values):
        return True
    if any(isinstance(item, dict | list) for value in values for item in value[:1]):
        return False
    is_as_long = len({len(value) for value in values}) == 1
    return not (is_as_long and len(values[0]) > 2 and all(map(_is_number, values[0])))
