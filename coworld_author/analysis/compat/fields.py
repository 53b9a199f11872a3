"""The fields that seats are sent, learned from recordings, and those that a new version has dropped or retyped."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from coworld_author.analysis.compat.comparison import Comparison, finished
from coworld_author.analysis.compat.messages import frames_of
from coworld_author.analysis.differences import NOT_JSON, leaves, parse
from coworld_author.analysis.topics import is_small_talk
from coworld_author.evidence.episode import Episode, Frame
from coworld_author.evidence.previous import Part, Table

_ENOUGH = 3
_DEEPEST = 8
_ITEMS_READ = 20
_TYPES = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
_NULL = _TYPES[type(None)]

_Sample = tuple[Any, str, Frame]
"""A value, with the episode and the frame that it came in."""


@dataclass(frozen=True)
class Change:
    kind: str
    """Of message."""
    path: str
    what: str
    is_certain: bool
    episode: str
    before: Frame
    now: Frame | None


@dataclass
class Fields:
    changes: list[Change] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    compared: int = 0
    unchanged: int = 0
    """Kinds of frame that are not JSON, and are known to be as they were."""
    is_opaque: bool = False
    """Whether there are other frames that are not JSON."""


def read_fields(comparison: Comparison) -> list[Fields]:
    """For each table. A variant is played under one seed, so the fixture's seeds tell it which objects are maps."""
    maps: set[tuple[str, str]] = set()
    return [_Reader(comparison, table, maps).read() for table in comparison.previous.tables]


def _type_of(value: Any) -> str:
    return _TYPES.get(type(value), "a number")


class _Reader:
    def __init__(self, comparison: Comparison, table: Table, maps: set[tuple[str, str]]) -> None:
        self._comparison, self._maps, self._found = comparison, maps, Fields()
        self._old, self._new = comparison.of_the_old_game(table), comparison.of_the_new_game(table)
        first = comparison.get(Part.PREVIOUS, table.key)
        self._has_twin = comparison.old_game_repeats and any(
            finished(each) and comparison.distance(first, each).same_scores and self._keeps_pace(first, each)
            for each in self._new
            if first and finished(first)
        )
        """The new version played the very game of the first recording, so even a rare field should be there."""
        self._has_same_bytes = any(
            comparison.same_play(first, each) and comparison.distance(first, each, one_version=True).is_none
            for each in self._new
            if first
        )
        if table.key and not self._has_twin:  # One episode cannot tell what is always sent from what chance dealt.
            self._old += comparison.of_the_old_game(Table())
            self._new += comparison.of_the_new_game(Table())
        self._words = {seat.name for each in self._old for seat in each.record.seats if seat.name}

    def _keeps_pace(self, old: Episode, new: Episode) -> bool:
        """Values may differ, as a retyped one does. The seats must have made as many moves."""
        moves = [[seat.traffic.sent if seat.traffic else 0 for seat in each.record.seats] for each in (old, new)]
        diff = self._comparison.distance(old, new)
        return diff.is_none or (moves[0] == moves[1] and any(abs(score) > 1 for score in old.scores or ()))

    def _samples(self, episodes: Sequence[Episode]) -> dict[str, list[_Sample]]:
        by_kind: dict[str, list[_Sample]] = defaultdict(list)
        for episode in episodes:
            for frame in {frame.data: frame for _, frame in frames_of(episode, "game") if not frame.cut}.values():
                by_kind[self._comparison.kinds.of(frame.data)].append((parse(frame.data), episode.name, frame))
        return by_kind

    def read(self) -> Fields:
        old, new = self._samples(self._old), self._samples(self._new)
        for samples in (*old.values(), *new.values()):
            for value, _, _ in samples[:_ITEMS_READ]:
                self._words |= {leaf for _, leaf in leaves(value) if isinstance(leaf, str)}
        whole, profile = [each.name for each in self._new if finished(each)], self._comparison.profile
        for kind, before in old.items():
            readable = [sample for sample in before if sample[0] is not NOT_JSON]
            if not readable:
                is_alike = {frame.data for _, _, frame in before} == {frame.data for _, _, frame in new.get(kind, ())}
                is_known = is_alike or self._has_same_bytes or self._comparison.previous.same_game
                self._found.is_opaque |= not is_known
                self._found.unchanged += is_known
            elif now := [sample for sample in new.get(kind, ()) if sample[0] is not NOT_JSON]:
                self._compare(kind, "$", readable, now, 0)
            elif whole and self._is_usual(readable) and not is_small_talk(readable[0][2].data, profile):
                is_certain = self._has_twin and len({frame.data for _, _, frame in readable}) >= _ENOUGH
                change = Change(kind, "", "are no longer sent", is_certain, whole[0], readable[0][2], None)
                if self._has_twin or len(readable) > _ENOUGH * len(self._old):
                    self._found.changes.append(change)
        if self._has_twin:
            self._found.added += [f"messages with {kind}" for kind in new if kind not in old]
        if self._comparison.previous.same_game:  # Whatever differs is chance.
            self._found.changes.clear()
        return self._found

    def _is_usual(self, samples: list[_Sample]) -> bool:
        return {name for _, name, _ in samples} == {each.name for each in self._old}

    def _note(self, kind: str, path: str, what: str, before: list[_Sample], now: list[_Sample], sure: bool) -> None:
        """A message that comes once a game may differ by how the game went, unless it was the same game."""
        often = all(len({frame.data for _, _, frame in side}) > _ENOUGH * _ENOUGH for side in (before, now))
        is_certain = sure and (self._has_twin or often)
        self._found.changes.append(Change(kind, path, what, is_certain, now[0][1], before[0][2], now[0][2]))

    def _compare(self, kind: str, path: str, before: list[_Sample], now: list[_Sample], depth: int) -> None:
        if not before or not now or depth > _DEEPEST:
            return None
        self._found.compared += 1
        old, new = ({_type_of(value) for value, _, _ in samples} - {_NULL} for samples in (before, now))
        if old and new and old.isdisjoint(new):
            what = f"was {' or '.join(sorted(old))}, and is now {' or '.join(sorted(new))}"
            filled = [[sample for sample in side if sample[0] is not None] for side in (before, now)]
            return self._note(kind, path, what, filled[0], filled[1], True)
        if old and not new and all(value is not None for value, _, _ in before) and self._has_twin:
            return self._note(kind, path, f"was {' or '.join(sorted(old))}, and is now null", before, now, True)
        items = [
            [(item, name, frame) for value, name, frame in side if type(value) is list for item in value[:_ITEMS_READ]]
            for side in (before, now)
        ]
        self._compare(kind, f"{path}[*]", items[0], items[1], depth + 1)
        objects = [[sample for sample in side if isinstance(sample[0], dict)] for side in (before, now)]
        if all(objects):
            self._compare_objects(kind, path, objects[0], objects[1], depth)
        return None

    def _compare_objects(self, kind: str, path: str, before: list[_Sample], now: list[_Sample], depth: int) -> None:
        old, new = _by_key(before), _by_key(now)
        if depth and ((kind, path) in self._maps or self._is_map(before, old)):
            self._maps.add((kind, path))
            values = [[sample for samples in side.values() for sample in samples] for side in (old, new)]
            return self._compare(kind, f"{path}.*", values[0], values[1], depth + 1)
        self._found.added += [f"{path}.{key}" for key in new if key not in old and self._has_twin]
        for key, samples in old.items():
            if key in new:
                self._compare(kind, f"{path}.{key}", samples, new[key], depth + 1)
            elif len(samples) == len(before):
                self._note(kind, f"{path}.{key}", "is gone", samples, now, True)
            elif self._has_twin and self._is_usual(samples) and any(value is not None for value, _, _ in samples):
                self._note(kind, f"{path}.{key}", "is gone", samples, now, len(samples) > _ENOUGH * len(self._old))
        return None

    def _is_map(self, objects: list[_Sample], by_key: dict[str, list[_Sample]]) -> bool:
        """Keys are data if they are numbers, or stand elsewhere as values, or come and go over values of one type."""
        are_data = [key in self._words or any(map(str.isdigit, key)) for key in by_key]
        types = {_type_of(value) for samples in by_key.values() for value, _, _ in samples} - {_NULL}
        are_passing = [len(samples) < len(objects) for samples in by_key.values()]
        return len(types) <= 1 and (_most(are_data) or _most(are_passing))


def _most(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def _by_key(objects: list[_Sample]) -> dict[str, list[_Sample]]:
    found: dict[str, list[_Sample]] = defaultdict(list)
    for value, episode, frame in objects:
        for key, item in value.items():
            found[key].append((item, episode, frame))
    return dict(found)
