"""The scores that a game tells its seats and viewers, set against those in its results."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from coworld_author.analysis.differences import leaves, parse, path_text
from coworld_author.analysis.scores.board import Scoreboard, is_tied, scores_of
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, is_score, seat_frames

_LAST_FRAMES = 3
_LARGEST_READ = 2**16
# Fewer values could be a slot's number or a flag, which match the scores of a win and a loss by chance.
_FEWEST_VALUES = 4
# A seat that was closed early was last told an older score.
_SHARE_MATCHING = 0.75

Told = dict[int, float]
"""By slot."""


@dataclass(frozen=True)
class Witnesses:
    agreeing: list[Episode]
    """Those with unequal scores, each of which was told as its own seat's."""
    differing: list[tuple[Episode, str, Told]]
    """Those whose scores were told as other seats', with the place and what it held."""


def witnesses(board: Scoreboard) -> Witnesses:
    """A place is taken for a seat's score if it holds the results' values, and once at least in their order."""
    places: dict[str, dict[Episode, Told]] = defaultdict(dict)
    for episode in board.scored:
        for place, told in () if is_tied(episode) else _told_in(episode).items():
            places[place][episode] = told
    agreeing, differing = dict[Episode, None](), dict[Episode, tuple[Episode, str, Told]]()
    for place, found in places.items():
        alike = {each: told for each, told in found.items() if Counter(told.values()) <= Counter(scores_of(each))}
        right = [each for each, told in alike.items() if told.items() <= dict(enumerate(scores_of(each))).items()]
        whole = [each for each, told in alike.items() if len(told) == len(scores_of(each))]
        values = {score for each in whole for score in scores_of(each)}
        is_a_score = len(alike) >= _SHARE_MATCHING * len(found) and len(values) >= _FEWEST_VALUES and len(whole) > 1
        if is_a_score and not set(right).isdisjoint(whole):
            agreeing |= dict.fromkeys(right)
            differing |= {each: (each, place, told) for each, told in alike.items() if each not in right}
    return Witnesses(list(agreeing), [entry for each, entry in differing.items() if each not in agreeing])


@lru_cache(maxsize=64)
def _told_in(episode: Episode) -> dict[str, Told]:
    """The last number in each place that is plainly one seat's.

    A bare list is not one: a game may order it by team or by rank, and still write its results by slot.
    """
    places: dict[str, Told] = defaultdict(dict)
    seats = episode.record.seats
    counts = Counter(seat.name for seat in seats)
    names = {seat.name: seat.slot for seat in seats if seat.name and counts[seat.name] == 1}
    for seat in seats:
        for message in _last_messages(episode, seat_frames(seat.slot)):
            for path, value in leaves(message):
                if is_score(value):
                    places[f"`{path_text(path)}` in a seat's own frames"][seat.slot] = value
    sources = {
        "on /global": _last_messages(episode, GLOBAL_FRAMES),
        "in the seats' frames": _last_messages(episode, seat_frames(0)),
        "in the results": [episode.results.value if episode.results else None],
    }
    for source, messages in sources.items():
        for place, slot, value in (entry for message in messages for entry in _beside_names(message, names)):
            places[f"`{place}` {source}"][slot] = value
    return places


def _last_messages(episode: Episode, name: str) -> list[Any]:
    frames = deque((frame for frame in episode.frames(name) if frame.sender == "game"), maxlen=_LAST_FRAMES)
    return [parse(frame.data) for frame in frames if len(frame.data) <= _LARGEST_READ]


def _beside_names(message: Any, names: dict[str, int]) -> Iterator[tuple[str, int, float]]:
    """Numbers under a seat's name, or in an object that holds one seat's name."""
    found, holders = leaves(message), defaultdict(set)
    for path, value in found:
        if isinstance(value, str) and value in names and len(path) > 2 and isinstance(path[-2], int):
            holders[path[:-1]].add(names[value])
    for path, value in found:
        keys = [key for key in path if key in names]
        if is_score(value) and len(keys) == 1:
            yield path_text(tuple("*" if key in names else key for key in path)), names[str(keys[0])], value
        elif is_score(value) and len(holders.get(path[:-1], ())) == 1:
            yield f"{path_text(path[:-2])}[*].{path[-1]}", min(holders[path[:-1]]), value
