"""A script: what the seats of a recorded episode sent, and at which points in the conversation."""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from coworld_author.analysis.actions import written_like
from coworld_author.analysis.differences import NOT_JSON, KeyPath, leaves, parse
from coworld_author.analysis.noise import FIRST_FRAME, WORD, Mask, looks_like_an_id
from coworld_author.analysis.topics import is_small_talk, topic_of
from coworld_author.evidence.episode import Episode, Frame, seat_frames
from coworld_author.evidence.episode_record import IdPlace, SeatRecord
from coworld_author.evidence.terms import Ending
from coworld_author.manifest.base import set_at, value_at
from coworld_author.profile import GameProfile

_MOST_LINES = 20_000
_MOST_SOURCES = 12
_LARGEST_READ = 2**16
_SHORTEST_RUN = 4
_LONGEST_BINARY_ACTION = 256


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")


class Cue(_Stored):
    """The frame that a line answers. Frames are counted from the seat's previous cue, a repeated one once."""

    topic: str
    nth_of_topic: int
    mark: str
    nth_of_mark: int
    pause: float
    """The longest silence on the way to it."""


class Echo(_Stored):
    """A value that the seat copied from the latest frame of a topic, such as a request's id."""

    topic: str
    form: Literal["json", "word", "bytes"]
    source: KeyPath
    """In the frame: a JSON path, the number of a word, or an offset and a length."""
    target: KeyPath
    """The same, in the line."""
    is_id: bool = True
    """False for a small value, such as the turn's number."""


class Line(_Stored):
    slot: int
    kind: Literal["text", "binary", "close"]
    data: bytes = b""
    cue: Cue | None = None
    """None when no frame came since the seat's previous line."""
    delay: float = 0.0
    """How long after its cue, or the previous line, it was sent."""
    echoes: tuple[Echo, ...] = ()


class Script(_Stored):
    source: str
    """The episode that it was read from."""
    lines: tuple[Line, ...]
    """Every seat's, in the order in which they reached the game."""
    queries: tuple[str, ...]
    """What each seat's player added to its URL."""
    seconds: float


class Heard:
    """One frame from the game, with the readings of it that cues and echoes need."""

    def __init__(self, data: bytes, mask: Mask, profile: GameProfile) -> None:
        self.data, self._mask, self._profile = data, mask, profile

    @cached_property
    def topic(self) -> str:
        return topic_of(self.data, self._profile).encode(errors="replace").decode()

    @cached_property
    def is_small_talk(self) -> bool:
        return is_small_talk(self.data, self._profile)

    @cached_property
    def value(self) -> Any:
        return parse(self.data) if len(self.data) <= _LARGEST_READ else NOT_JSON

    @cached_property
    def mark(self) -> str:
        """The same for two frames that differ only in what may be a clock, an id or a count of the lobby."""
        data = self._mask(self.data[:_LARGEST_READ])
        if self.value is not NOT_JSON:
            with contextlib.suppress(ValueError, RecursionError):
                data = repr(json.loads(data, object_hook=self._without_noise)).encode()
        return hashlib.blake2b(data, digest_size=8).hexdigest()

    def _without_noise(self, fields: dict[str, Any]) -> dict[str, Any]:
        noisy = _noisy_keys(self._profile, tuple(fields))
        return {key: value for key, value in fields.items() if key not in noisy} if noisy else fields

    @cached_property
    def places(self) -> dict[tuple[str | int | None, type, Any], KeyPath]:
        """Where each value stands: an id under any key, and another value under its own key, outside lists."""
        found: dict[tuple[str | int | None, type, Any], KeyPath] = {}
        for path, value in sorted(leaves(self.value), key=lambda leaf: -len(leaf[0])):
            if looks_like_an_id(value):
                found[None, str, str(value)] = path
            elif path and all(isinstance(key, str) for key in path):
                found[path[-1], type(value), value] = path
        return found

    @cached_property
    def words(self) -> list[bytes]:
        return WORD.findall(self.data[:_LARGEST_READ])


@lru_cache(maxsize=1024)
def _noisy_keys(profile: GameProfile, keys: tuple[str, ...]) -> frozenset[str]:
    names = (profile.clock_keys, profile.id_keys, profile.lobby_keys)
    return frozenset(key for key in keys if any(key in each for each in names))


class Window:
    """Counts the frames since a seat's previous cue. A mark is costly, so `only` may name the one topic to count."""

    def __init__(self, only: str | None = None) -> None:
        self._only = only
        self.topics, self.marks = Counter[str](), Counter[str]()
        self.last: Heard | None = None

    def add(self, heard: Heard) -> None:
        last = self.last
        if self._only in (None, heard.topic) and not (last and last.topic == heard.topic and last.mark == heard.mark):
            self.topics[heard.topic] += 1
            self.marks[heard.mark] += 1
        self.last = heard


def remember(latest: dict[str, Heard], heard: Heard) -> None:
    """Keep the latest frame of each topic, the newest last."""
    latest.setdefault(FIRST_FRAME, heard)
    latest.pop(heard.topic, None)
    latest[heard.topic] = heard


def script_of(episode: Episode, profile: GameProfile) -> Script | None:
    """None unless the episode finished, and all that each of its seats said and heard was recorded."""
    record, timed = episode.record, list[tuple[float, Line]]()
    sockets = [seat.traffic for seat in record.seats if seat.traffic and seat.traffic.connected_at is not None]
    if record.ending != Ending.FINISHED or len(sockets) < len(record.seats) or any(each.capped for each in sockets):
        return None
    if sum(each.sent for each in sockets) > _MOST_LINES:
        return None
    for seat in record.seats:
        frames = list(episode.frames(seat_frames(seat.slot)))
        if any(frame.cut and frame.sender == "seat" for frame in frames):
            return None
        timed += _lines(seat, frames, Mask(record), profile)
    return Script(
        source=record.name,
        lines=tuple(line for _, line in sorted(timed, key=lambda entry: entry[0])),
        queries=tuple(each.added_query for each in sockets),
        seconds=(record.ended_at or record.seconds) - (record.seated_at or 0),
    )


def _lines(seat: SeatRecord, frames: list[Frame], mask: Mask, profile: GameProfile) -> Iterator[tuple[float, Line]]:
    assert seat.traffic
    latest, window, since, pause = dict[str, Heard](), Window(), seat.traffic.connected_at or 0, 0.0
    left_at = seat.traffic.closed_at if seat.traffic.closed_by == "seat" else None
    leaving = [] if left_at is None else [Frame(left_at, "seat", "binary", 0, b"")]
    for frame in [frame for frame in frames if left_at is None or frame.at <= left_at] + leaving:
        if frame.sender == "game":
            remember(latest, heard := Heard(frame.data, mask, profile))
            if not heard.is_small_talk:
                window.add(heard)
                since, pause = frame.at, max(pause, frame.at - since)
            continue
        cue = None
        if last := window.last:
            counts = {"nth_of_topic": window.topics[last.topic], "nth_of_mark": window.marks[last.mark]}
            cue = Cue(topic=last.topic, mark=last.mark, pause=round(pause, 3), **counts)
        is_leaving = bool(leaving) and frame is leaving[0]
        yield (
            frame.at,
            Line(
                slot=seat.slot,
                kind="close" if is_leaving else frame.kind,
                data=frame.data,
                cue=cue,
                delay=round(max(0.0, frame.at - since), 3),
                echoes=tuple(_echoes(frame, latest)),
            ),
        )
        window, since, pause = Window(), frame.at, 0.0


def _echoes(action: Frame, latest: dict[str, Heard]) -> Iterator[Echo]:
    sources = [*reversed(latest.items())][:_MOST_SOURCES]
    sources += [(topic, heard) for topic, heard in latest.items() if topic == FIRST_FRAME]
    if (value := parse(action.data)) is not NOT_JSON:
        for path, leaf in leaves(value):
            is_id = looks_like_an_id(leaf)
            key = (None, str, str(leaf)) if is_id else (path[-1] if path else "", type(leaf), leaf)
            # A small value is taken only from the frame that it answers; elsewhere it is there by chance.
            for topic, heard in sources if is_id else sources[:1]:
                if key in heard.places:
                    yield Echo(topic=topic, form="json", source=heard.places[key], target=path, is_id=is_id)
                    break
    elif action.kind == "text":
        for number, word in enumerate(WORD.findall(action.data[:_LARGEST_READ])):
            for topic, heard in sources if looks_like_an_id(word.decode()) else ():
                if word in heard.words:
                    yield Echo(topic=topic, form="word", source=(heard.words.index(word),), target=(number,))
                    break
    elif len(action.data) <= _LONGEST_BINARY_ACTION:
        yield from _shared_runs(action.data, sources)


def _shared_runs(data: bytes, sources: list[tuple[str, Heard]]) -> Iterator[Echo]:
    start = 0
    while start + _SHORTEST_RUN <= len(data):
        run, length = data[start : start + _SHORTEST_RUN], 1
        # Zeros and repeats stand in most frames by chance.
        for topic, heard in sources if len(set(run) - {0}) >= _SHORTEST_RUN - 1 else ():
            if (offset := heard.data.find(run, 0, _LARGEST_READ)) >= 0:
                length = _SHORTEST_RUN
                while start + length < len(data) and heard.data.startswith(data[start : start + length + 1], offset):
                    length += 1
                yield Echo(topic=topic, form="bytes", source=(offset, length), target=(start, length))
                break
        start += length


def spoken(line: Line, latest: dict[str, Heard], tokens: list[str], ids: list[IdPlace]) -> bytes:
    """The line with this episode's tokens and ids, whose places are added to `ids`."""
    data = line.data
    for echo in line.echoes:
        before, heard = data, latest.get(echo.topic)
        data = _CARRIERS[echo.form](data, echo, heard) if heard else data
        if data != before and echo.is_id and len(ids) < _MOST_SOURCES:
            place = IdPlace(topic=echo.topic, form=echo.form, place=echo.source)
            if place not in ids:
                ids.append(place)
    return with_tokens(data, tokens)


def with_tokens(data: bytes, tokens: list[str]) -> bytes:
    """A recording holds a label in place of each token."""
    for slot, token in enumerate(tokens if b"<token " in data else ()):
        data = data.replace(b"<token %d>" % slot, token.encode())
    return data


def _carry_value(data: bytes, echo: Echo, heard: Heard) -> bytes:
    message = parse(data)
    try:
        old, new = value_at(message, echo.target), value_at(heard.value, echo.source)
    except (LookupError, TypeError):
        return data
    if not echo.target or str(old) == str(new) or isinstance(new, dict | list):
        return data
    set_at(message, echo.target, str(new) if isinstance(old, str) else new)
    return written_like(data, message)


def _carry_word(data: bytes, echo: Echo, heard: Heard) -> bytes:
    source, target, words = int(echo.source[0]), int(echo.target[0]), list(WORD.finditer(data))
    if source >= len(heard.words) or target >= len(words):
        return data
    return data[: words[target].start()] + heard.words[source] + data[words[target].end() :]


def _carry_bytes(data: bytes, echo: Echo, heard: Heard) -> bytes:
    (offset, length), start = map(int, echo.source), int(echo.target[0])
    run = heard.data[offset : offset + length]
    return data[:start] + run + data[start + length :] if len(run) == length else data


_CARRIERS = {"json": _carry_value, "word": _carry_word, "bytes": _carry_bytes}
