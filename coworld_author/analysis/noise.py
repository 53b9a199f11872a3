"""What differs between two runs of one game without being the game: tokens, names, clocks, ids, the seed's echo."""

import json
import re
import struct
from dataclasses import dataclass, field

from coworld_author.evidence.episode_record import EpisodeRecord
from coworld_author.evidence.recorders import TOKEN_SHAPE
from coworld_author.profile import GameProfile

_TEXT_CLOCK = re.compile(
    rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"  # ISO 8601
    rb"|(?<![\d.:])\d\d:\d\d:\d\d(?:\.\d+)?"
    rb"|(?<![\d.])(?:1[7-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"  # epoch seconds to nanoseconds
)
_DAY = 86_400
_ENCODINGS = (("d", 1), ("d", 10**3), ("Q", 10**9), ("Q", 10**6), ("Q", 10**3), ("I", 1))
LOBBY_COUNTERS = "lobby counters"

_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RECOGNISABLE_SEED = 100_000
_SHORTEST_NAME = 4
_ID_SHAPE = re.compile(r"(?=.*\d)[\w+/=-]{6,}")


def mask_clocks(data: bytes) -> bytes:
    """The stand-in is a digit, so that JSON stays JSON whether the reading was a number or in a string."""
    return _TEXT_CLOCK.sub(b"0", data)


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
    """Replaces the noise that can be told by its shape, and notes which kinds it met."""

    def __init__(self, record: EpisodeRecord) -> None:
        self.met: set[str] = set()
        self._literals: list[tuple[str, bytes, bytes]] = []
        # Local runs of one fixture have the same names.
        for seat in record.seats if record.origin == "hosted" else ():
            if seat.name and len(seat.name) >= _SHORTEST_NAME:
                forms = {seat.name.encode(errors="replace"), json.dumps(seat.name)[1:-1].encode()}
                self._literals += [("names", form, b"<name>") for form in forms]
        self._literals.sort(key=lambda entry: -len(entry[1]))
        if record.seed and _RECOGNISABLE_SEED <= record.seed < 2**32:
            packed = [struct.pack(form, record.seed) for form in ("<I", ">I")]
            self._literals += [("the seed's echo", echo, b"1" * len(echo)) for echo in (b"%d" % record.seed, *packed)]

    def __call__(self, data: bytes) -> bytes:
        for kind, literal, stand_in in self._literals:
            data = self._noting(kind, data, data.replace(literal, stand_in))
        data = self._noting("tokens", data, TOKEN_SHAPE.sub(b"<token>", data))
        data = self._noting("episode ids", data, _UUID.sub(b"<id>", data))
        return self._noting("clock times", data, mask_clocks(data))

    def _noting(self, kind: str, before: bytes, after: bytes) -> bytes:
        if before != after:
            self.met.add(kind)
        return after


def looks_like_an_id(value: object) -> bool:
    return isinstance(value, str | int) and bool(_ID_SHAPE.fullmatch(str(value)))


@dataclass
class NoisyKeys:
    """Tells the noise that a JSON key names, and notes which kinds it met."""

    profile: GameProfile
    met: set[str] = field(default_factory=set)

    def kind_of(self, key: str, *values: object, in_lobby: bool = False) -> str | None:
        profile = self.profile
        if in_lobby and key in profile.lobby_keys:
            return LOBBY_COUNTERS
        if key in profile.maybe_id_keys and any(map(looks_like_an_id, values)):
            return "episode ids"
        kinds = {
            "clock times": profile.clock_keys,
            "episode ids": profile.id_keys,
            "tokens": profile.token_keys,
            "the seed's echo": profile.seed_echo_keys,
        }
        return next((kind for kind, keys in kinds.items() if key in keys), None)
