"""How long a variant is by its config, and how long it would take at the pace at which it was seen to play."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from coworld_author.analysis.differences import parse
from coworld_author.analysis.pace import playing_time
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, seat_frames
from coworld_author.manifest.model import Manifest, Variant
from coworld_author.profile import GameProfile, numbers_in, schema_defaults

_LENGTH = re.compile(
    r"(round|turn|tick|step|frame|day|hand|move|wave|level|game|matche|episode|phase|cycle|season|lap)s$"
    r"|duration|horizon|(game|match|episode)_?(length|seconds)|max_?(round|turn|tick|step)",
    re.IGNORECASE,
)
_NO_LENGTH = re.compile(r"per|rate|every|interval|cooldown|timeout|lobby|delay", re.IGNORECASE)
_SHORTEST_COUNT = 4
_STEPS_TO_SHOW_A_PACE = 12
_SECONDS_TO_SHOW_A_PACE = 2.0
_STRETCHES = 4
_MOST_FIELDS = 200

_Series = list[tuple[float, float]]


def lengths_in(manifest: Manifest, config: Mapping[str, Any]) -> dict[str, float]:
    """The numbers whose names say that they count a game's turns or its time."""
    numbers = numbers_in(schema_defaults(manifest) | dict(config))
    return {key: value for key, value in numbers if value > 0 and _LENGTH.search(key) and not _NO_LENGTH.search(key)}


def times_as_long(manifest: Manifest, config: Mapping[str, Any], other: Mapping[str, Any]) -> float:
    mine, theirs = lengths_in(manifest, config), lengths_in(manifest, other)
    return math.prod(mine[key] / theirs[key] for key in mine.keys() & theirs.keys())


def longest_variant(manifest: Manifest, profile: GameProfile) -> Variant:
    """By the numbers that are named as lengths, and then by the others. The first of equals."""
    league = manifest.variants[0].game_config
    usual = dict(numbers_in(schema_defaults(manifest) | league))
    sizes = usual.keys() - {profile.seed_key.value, *profile.waits.value}

    def length(variant: Variant) -> tuple[float, float]:
        numbers = dict(numbers_in(variant.game_config))
        ratios = (numbers[key] / usual[key] for key in sorted(sizes) if numbers.get(key, 0) > 0 and usual[key] > 0)
        return round(times_as_long(manifest, variant.game_config, league), 6), round(math.prod(ratios), 6)

    return max(manifest.variants, key=length)


@dataclass(frozen=True)
class Length:
    """How long an unfinished episode would take to count up to a number in its config."""

    key: str
    count: float
    seconds: float
    """At the best pace that it kept for a quarter of what was seen, so that load makes it no longer."""
    is_steady: bool


@lru_cache(maxsize=8)
def _counters(episode: Episode, stream: str) -> dict[str, _Series]:
    """The fields of a stream's frames that only ever go up, each with the time at which it took each value."""
    series: dict[str, _Series] = {}
    fell = set[str]()
    for frame in episode.frames(stream):
        message = parse(frame.data) if frame.sender == "game" else None
        for path, value in numbers_in(message) if isinstance(message, dict) else ():
            if path not in series and len(series) >= _MOST_FIELDS:
                continue
            values = series.setdefault(path, [(frame.at, value)])
            if value > values[-1][1]:
                values.append((frame.at, value))
            elif value < values[-1][1]:
                fell.add(path)
    return {path: values for path, values in series.items() if path not in fell}


def _frames_counted(episode: Episode, stream: str) -> _Series:
    """For a game whose frames cannot be read, but come one a tick."""
    times = (frame.at for frame in episode.frames(stream) if frame.sender == "game")
    return [(at, number) for number, at in enumerate(times, 1)]


def _counting(fixture: Episode, episode: Episode, stream: str, count: float) -> Iterator[_Series]:
    """The episode's values of whatever ran up to `count` in the fixture, and stopped there."""
    for path, values in _counters(fixture, stream).items():
        if len(values) >= _SHORTEST_COUNT - 1 and values[0][1] <= count / 2 and abs(values[-1][1] - count) <= 1:
            yield _counters(episode, stream).get(path, [])
    if count >= 5 * _SHORTEST_COUNT and abs(len(_frames_counted(fixture, stream)) - count) <= max(3, count / 20):
        yield _frames_counted(episode, stream)


def projected_length(manifest: Manifest, fixture: Episode, episode: Episode) -> Length | None:
    """None unless the finished fixture shows which of its numbers ends the game. The shortest, if several may."""
    short, long = lengths_in(manifest, fixture.config), lengths_in(manifest, episode.config)
    found = []
    for stream, traffic in (
        (seat_frames(0), episode.record.seats[0].traffic),
        (GLOBAL_FRAMES, episode.record.spectator),
    ):
        for key in sorted(short.keys() & long.keys()):
            if traffic is None or short[key] < _SHORTEST_COUNT:
                continue
            # A capped recording holds only the start, when the machine was busiest.
            beyond = traffic.received / max(1, len(_frames_counted(episode, stream))) if traffic.capped else 1.0
            for values in _counting(fixture, episode, stream, short[key]):
                found.append(_at_its_pace(key, long[key], values, playing_time(episode), beyond))
    return min(filter(None, found), key=lambda length: length.seconds, default=None)


def _at_its_pace(key: str, count: float, values: _Series, played: float, beyond: float) -> Length | None:
    if len(values) < _STEPS_TO_SHOW_A_PACE or values[-1][0] - values[0][0] < _SECONDS_TO_SHOW_A_PACE:
        return None
    reached = values[-1][1] * beyond
    if reached > count + 1 or played <= 0:
        return None  # That number does not end this variant.
    marks = [values[(len(values) - 1) * part // _STRETCHES] for part in range(_STRETCHES + 1)]
    paces = sorted((b[1] - a[1]) / max(1e-3, b[0] - a[0]) for a, b in pairwise(marks))
    best = max(paces[-1], (reached - values[0][1]) / played)
    return Length(key, count, played + max(0, count - reached) / best, is_steady=paces[1] > 0.9 * best)
