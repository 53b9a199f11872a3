"""Tells which messages of two versions are of one kind, and how far two episodes are apart."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from coworld_author.analysis.differences import ABSENT, NOT_JSON, differing_bytes, differing_values, parse, path_text
from coworld_author.analysis.episode_diff import EpisodeDiff, Said, by_topic, diff_of
from coworld_author.analysis.topics import topic_of
from coworld_author.evidence.episode import REPLAY, RESULTS, Episode, Frame, Sender, seat_frames
from coworld_author.evidence.terms import Ending
from coworld_author.manifest.text import quoted
from coworld_author.profile import GameProfile

FRAMES_READ = 400
SEATS_READ = 8

_LONGEST_LABEL = 40
_MOST_KEY_SETS = 50
_VALUES_COUNTED = 200


def frames_of(episode: Episode, sender: Sender) -> Iterator[tuple[int, Frame]]:
    """The first frames of the first seats, and each seat's last, which is often of a kind of its own."""
    for seat in episode.record.seats[:SEATS_READ]:
        last = None
        for number, frame in enumerate(f for f in episode.frames(seat_frames(seat.slot)) if f.sender == sender):
            if number < FRAMES_READ:
                yield seat.slot, frame
            else:
                last = frame
        if last:
            yield seat.slot, last


def action_kind(data: bytes, profile: GameProfile) -> str:
    """A vote and a word of chat may share a label, so the keys count too."""
    message = parse(data)
    if not isinstance(message, dict):
        return topic_of(data, profile)
    inner = {key for value in message.values() if isinstance(value, dict) for key in value}
    labels = [f"{key}={label}" for key in profile.message_type_keys.value if (label := _label(message.get(key)))]
    return ", ".join([*labels, *sorted({re.sub(r"\d+", "N", key) for key in {*message, *inner}})])


def _label(value: Any) -> str | None:
    return re.sub(r"\d", "", value) if isinstance(value, str) and len(value) <= _LONGEST_LABEL else None


class Kinds:
    """The kinds of message that the old game sends. A field that a new game adds leaves a message's kind as it was."""

    def __init__(self, old: Iterable[Episode], profile: GameProfile) -> None:
        self._profile = profile
        values = (parse(frame.data) for episode in old for _, frame in frames_of(episode, "game"))
        messages = [value for value in values if isinstance(value, dict)]
        keys = profile.message_type_keys.value
        self._label_keys = [key for key in keys if any(_label(message.get(key)) for message in messages)]
        unlabelled = (frozenset(message) for message in messages if not self._labelled(message))
        self._key_sets = list(dict.fromkeys(unlabelled))[:_MOST_KEY_SETS]

    def _labelled(self, message: dict[str, Any]) -> str | None:
        found = (f"{key} {quoted(label)}" for key in self._label_keys if (label := _label(message.get(key))))
        return next(found, None)

    def of(self, data: bytes) -> str:
        message = parse(data)
        if not isinstance(message, dict):
            return topic_of(data, self._profile)
        if label := self._labelled(message):
            return label
        keys = message.keys()
        nearest = max(self._key_sets, key=lambda old: len(old & keys) / (len(old | keys) or 1), default=frozenset())
        return "the keys " + ", ".join(sorted(nearest if nearest & keys else keys))


@dataclass(frozen=True)
class FirstDifference:
    where: str
    one: str
    other: str
    at: float = float("inf")


@dataclass(frozen=True)
class Distance:
    values: int
    """How many values differ, in the frames and the results."""
    first: FirstDifference | None
    same_scores: bool
    """True too where an episode was cut short, and has none."""

    @property
    def is_none(self) -> bool:
        return self.same_scores and not self.values


def distance(one: Episode, other: Episode, kinds: Kinds, profile: GameProfile, *, one_version: bool) -> Distance:
    """Between two versions only what both send is compared. Within one, what either lacks counts too."""
    diff, values, firsts = diff_of(one, other, profile), 0, []
    are_whole = one.record.ending == other.record.ending == Ending.FINISHED
    for slot in diff.slots[:SEATS_READ]:
        mine, theirs = (
            [replace(said, topic=kinds.of(said.data)) for said in islice(trace.shown(slot), FRAMES_READ)]
            for trace in diff.traces
        )
        pairs = list(by_topic(mine, theirs))
        for said, answer in pairs:
            count, place = _differences(said.data, answer.data, diff, one_version)
            if count:
                values += count
                firsts.append(_first(f"frame {answer.number} to seat {slot}{place}", said, answer))
        if one_version and are_whole:
            # A kind that only the first has may be the notice of a refusal. It is counted once, and not by the frame.
            shared = {said.topic for said in theirs}
            alone = [said.topic for said in mine if said.topic not in shared]
            values += len(mine) + len(theirs) - 2 * len(pairs) - len(alone) + len(set(alone))
    # With no frames to go by, the replay is all that shows the course of play.
    files = (RESULTS,) if diff.slots else (RESULTS, REPLAY)
    for name in files if are_whole else ():
        before, after = (trace.file(name) for trace in diff.traces)
        count, place = _differences(before, after, diff, one_version)
        if count:
            values += count
            where = f"the {name.removesuffix('.json')}{place}"
            firsts.append(FirstDifference(where, _shown(before), _shown(after)))
    first = min(firsts, key=lambda found: found.at, default=None)
    return Distance(values, first, not are_whole or one.scores == other.scores)


def _first(where: str, one: Said, other: Said) -> FirstDifference:
    return FirstDifference(where, _shown(one.data), _shown(other.data), other.at)


def _shown(data: bytes) -> str:
    is_text = parse(data) is not NOT_JSON or (data.isascii() and data.decode().isprintable())
    return " ".join(Frame(0, "game", "text" if is_text else "binary", len(data), data).preview(300).split())


def _differences(one: bytes, other: bytes, diff: EpisodeDiff, one_version: bool) -> tuple[int, str]:
    """How many values differ, and the place of the first."""
    if one == other:
        return 0, ""
    mine, theirs = parse(one), parse(other)
    if mine is NOT_JSON or theirs is NOT_JSON:
        offsets = differing_bytes(one, other, diff.noise, diff.traces[0].episode.record.began)
        count = len(offsets) + (one_version and len(one) != len(other))
        return count, f", at byte {min(offsets, default=min(len(one), len(other)))}"
    found = (
        (path, *both)
        for path, *both in differing_values(mine, theirs, diff.noise, in_lobby=True)
        if one_version or not (path and isinstance(path[-1], str) and ABSENT in both)
    )
    if not (counted := list(islice(found, _VALUES_COUNTED))):
        return 0, ""
    path, *both = counted[0]
    before, after = ("absent" if value is ABSENT else quoted(value) for value in both)
    return len(counted), f", where {path_text(path)} was {before} and is {after}"
