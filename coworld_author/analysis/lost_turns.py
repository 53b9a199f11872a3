"""How many of a seat's turns were lost to refusals, timeouts or fallbacks, and out of how many."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from coworld_author.analysis.differences import NOT_JSON, parse
from coworld_author.analysis.episode_diff import diff_of
from coworld_author.analysis.logs import count_trouble
from coworld_author.analysis.topics import MOST_GREETINGS, topic_of
from coworld_author.evidence.episode import Episode, Frame, seat_frames
from coworld_author.evidence.terms import Ending, Role
from coworld_author.profile import GameProfile

_SEAT = re.compile(r"""\b(?:seat|slot|player|agent)["']?[ _=#:-]{0,2}(\d{1,4})\b""", re.IGNORECASE)
_OUT_OF = re.compile(r"\b\d+(?: \w+){0,2}(?: of | out of |/)(\d{1,9})\b(?![./])")
# A game may have many ticks to one decision, so ticks are counted only where nothing else is.
_DECISIONS = "(?:turn|round|step|decision)"
_TICKS = "(?:tick|frame)"
_FRAMES_READ = 600
_LONGEST_REFUSAL = 64 * 2**10


@dataclass(frozen=True)
class Trouble:
    """What one log reports about one seat, or about the seats that it does not name."""

    kind: str
    count: int
    turns: int | None
    lines: list[str]


def logged_trouble(lines: Sequence[str], profile: GameProfile, turns: int | None, seats: int) -> Iterator[Trouble]:
    """`seats` is how many seats the log speaks for."""
    by_seat: dict[str | None, list[str]] = defaultdict(list)
    for line in lines:
        named = _SEAT.search(line)
        by_seat[named[1] if named else None].append(line)
    for seat, own in by_seat.items():
        counts, _ = count_trouble("\n".join(own), profile)
        kind, count = counts.most_common(1)[0] if counts else ("", 0)
        # A line that sums an episode up may give the total too, as in "3 fallbacks out of 1200".
        stated = _OUT_OF.search(own[-1]) if len(own) < count else None
        if stated and int(stated[1]) >= count:
            yield Trouble(kind, count, int(stated[1]), own)
        elif count:
            yield Trouble(kind, count, turns and max(count, turns * (1 if seat else seats)), own)


def turns_played(episode: Episode, peers: Sequence[Episode]) -> int | None:
    """About how many times a seat could act. `peers` are episodes like it, whose sockets may have been recorded."""
    sockets = [seat.traffic for seat in episode.record.seats if seat.traffic]
    sockets = sockets or [seat.traffic for peer in peers for seat in peer.record.seats if seat.traffic]
    actions = max((traffic.sent for traffic in sockets if traffic.sent > MOST_GREETINGS), default=0)
    results, log = episode.results.value if episode.results else None, episode.game_log()
    return (
        max(actions, _declared(results, _DECISIONS), _logged(log, _DECISIONS))
        or _declared(episode.config, _DECISIONS)
        or max(_declared(results, _TICKS), _logged(log, _TICKS))
        or max((traffic.received for traffic in sockets), default=0)
        or _declared(episode.config, _TICKS)
        or None
    )


def _declared(document: Any, unit: str) -> int:
    """The largest count under a key such as `turns`, `max_turns` or `turnsPlayed`."""
    key_pattern = re.compile(rf"(?:max|num|n|total|final)?_?{unit}s?_?(?:played|count|limit)?", re.IGNORECASE)
    items = document.items() if isinstance(document, dict) else ()
    return max([0, *(value for key, value in items if type(value) is int and key_pattern.fullmatch(key))])


def _logged(log: str, unit: str) -> int:
    found = re.findall(rf"""\b{unit}["']?[ =:#]{{1,2}}(\d{{1,7}})\b|\b(\d{{1,7}}) {unit}s\b""", log, re.IGNORECASE)
    return max((int(ordinal or total) for ordinal, total in found), default=0)


@dataclass(frozen=True)
class Refusals:
    actions: int
    refused: int
    first: tuple[Frame, Frame] | None
    """The first action that was refused, and the game's answer."""


def count_refusals(episode: Episode, slot: int, profile: GameProfile, idle: Episode | None) -> Refusals:
    """How many of a seat's messages got an answer in the words of a refusal.

    What the game also says to a seat that has sent nothing is no refusal. That is all that the silent seat of
    `idle` was shown, and all that this seat was shown before its first message.
    """
    said_anyway = set(_said_to_a_silent_seat(idle, profile)) if idle else set()
    actions, refused, first = 0, 0, None
    unanswered: Frame | None = None
    for frame in islice(episode.frames(seat_frames(slot)), _FRAMES_READ):
        if frame.sender == "seat":
            actions, unanswered = actions + 1, frame
        elif not actions:
            said_anyway |= _refusal_words(frame, profile)
        elif unanswered and _refusal_words(frame, profile) - said_anyway:
            refused, first, unanswered = refused + 1, first or (unanswered, frame), None
    return Refusals(actions, refused, first)


@lru_cache(maxsize=4)
def _said_to_a_silent_seat(idle: Episode, profile: GameProfile) -> frozenset[tuple[str, str]]:
    silent = [seat.slot for seat in idle.record.seats if seat.role == Role.SILENT]
    frames = (frame for slot in silent for frame in islice(idle.frames(seat_frames(slot)), _FRAMES_READ))
    return frozenset(words for frame in frames for words in _refusal_words(frame, profile))


def _refusal_words(frame: Frame, profile: GameProfile) -> set[tuple[str, str]]:
    """Each word of refusal in a frame, with the frame's topic."""
    if frame.size > _LONGEST_REFUSAL:
        return set()
    message = parse(frame.data)
    texts = [frame.data.decode(errors="replace")] if message is NOT_JSON else _statements(message)
    matches = (profile.refusal_phrases.pattern.search(text.replace("_", " ")) for text in texts)
    words = {match[0].lower() for match in matches if match}
    return {(topic_of(frame.data, profile), word) for word in words}


def _statements(message: Any, depth: int = 2) -> Iterator[str]:
    """A message's texts, and the keys that are set. Lists and counters hold history, so they are left out."""
    for key, value in message.items() if isinstance(message, dict) and depth else ():
        if value and isinstance(value, bool | str | dict):
            yield key
        if isinstance(value, str):
            yield value
        yield from _statements(value, depth - 1)


def played_as_if_idle(episode: Episode, slot: int, idle: Episode, profile: GameProfile) -> bool:
    """Whether an episode went just as its control did: the same seed, with this seat doing nothing."""
    record, control = episode.record, idle.record
    if [seat.slot for seat in control.seats if seat.role != Role.BASELINE] != [slot]:
        return False
    if control.ending != Ending.FINISHED or (record.seed, record.variant) != (control.seed, control.variant):
        return False
    if episode.scores is None or episode.scores != idle.scores:
        return False
    diff = diff_of(episode, idle, profile)
    return diff.has_files and diff.play is None
