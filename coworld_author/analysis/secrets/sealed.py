"""Whether a move shows elsewhere while another seat's is still awaited.

One episode holds a seat's move back. If anything is sent or logged meanwhile, a second changes one value of a move that
went through, and the two are compared. A third repeats the first, when that is needed to rule out noise.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

from coworld_author.analysis.actions import written_like
from coworld_author.analysis.differences import NOT_JSON, KeyPath, leaves, parse
from coworld_author.analysis.noise import mask_clocks
from coworld_author.analysis.secrets.fields import TOKEN, spelled
from coworld_author.analysis.secrets.story import Story
from coworld_author.analysis.topics import is_small_talk, topic_of
from coworld_author.evidence.episode import Frame
from coworld_author.evidence.held_moves import Hold, holds_of
from coworld_author.manifest.base import set_at

HELD, CHANGED, HELD_AGAIN = "sealed-moves", "sealed-moves-changed", "sealed-moves-again"
LOG = "log"

_MOST_MOVES = 40
_MOST_SEATS = 8
_MOST_BYTES = 4096
_MOST_WORDS = 200
_COMMITMENT = re.compile(r"[\w+/=-]{16,}")
_SPEECH = re.compile(r"(?i)say|said|chat|speech|talk|emote|taunt")

Audience = int | str | None
"""A seat's slot, None for /global, or `LOG`."""


class Change(NamedTuple):
    """One value of one move, and what is sent in its place."""

    slot: int
    move: int
    place: KeyPath
    old: Any
    new: Any


class Shows(NamedTuple):
    audience: Audience
    place: KeyPath
    one: str
    other: str
    """What that audience was shown without the change, and with it."""
    is_copy: bool


class Comparison(NamedTuple):
    change: Change
    held: int
    shows: list[Shows]


def parts(data: bytes, *, is_text: bool) -> dict[KeyPath, Any]:
    """The values of a message in any protocol: by path, by the number of a word, or by the offset of a byte."""
    if (value := parse(data)) is not NOT_JSON:
        return dict(leaves(value))
    items = TOKEN.findall(data[:_MOST_BYTES].decode(errors="replace")) if is_text else data[:_MOST_BYTES]
    return {(index,): item for index, item in enumerate(items)}


def with_change(data: bytes, change: Change, *, is_text: bool) -> bytes:
    if change.place not in parts(data, is_text=is_text):
        return data
    if (message := parse(data)) is not NOT_JSON:
        set_at(message, change.place, change.new)
        return written_like(data, message)
    index = int(change.place[0])
    if not is_text:
        return data[:index] + bytes([change.new]) + data[index + 1 :]
    text = data.decode(errors="replace")
    word = list(TOKEN.finditer(text))[index]
    return f"{text[: word.start()]}{change.new}{text[word.end() :]}".encode()


def _parts(frame: Frame) -> dict[KeyPath, Any]:
    return parts(frame.data, is_text=frame.kind == "text")


def has_sealed_rounds(stories: Sequence[Story]) -> bool:
    """Whether seats are asked at once, in a game that is not known to run on the clock."""
    on_the_clock = any(story.episode.record.waits_for_actions is False for story in stories)
    return not on_the_clock and any(map(_moves_at_once, stories))


def _moves_at_once(story: Story) -> bool:
    """Whether a seat ever moved after another with no news between: both had been asked."""

    def asked_at(slot: int, at: float) -> float:
        return next((each.at for each in story.around(slot, at)[:1] if each.at <= at), -1)

    for one, other in permutations(story.slots[:_MOST_SEATS], 2):
        for first in story.actions[one][:_MOST_MOVES]:
            for second in story.moves(other, first.at)[:1]:
                is_answer = story.joined_at <= asked_at(other, second.at) <= first.at
                if is_answer and asked_at(one, first.at) >= story.joined_at:
                    return True
    return False


@dataclass
class Window:
    """What was sent and logged during one hold."""

    story: Story
    hold: Hold

    @cached_property
    def frames(self) -> dict[int | None, list[Frame]]:
        began, ended = self.hold.began, self.hold.ended
        return {
            viewer: [each.frame for each in shown if began <= each.at <= ended]
            for viewer, shown in self.story.shown.items()
        }

    @cached_property
    def lines(self) -> list[str]:
        return [line for at, line in self.story.log if self.hold.began <= at <= self.hold.ended]

    @property
    def is_sealed(self) -> bool:
        """Whether the game stood still for the held move, and went on once it came."""
        story, hold = self.story, self.hold
        most = 2 * len(hold.moves) + 2
        played = ([f.data for f in each if not is_small_talk(f.data, story.profile)] for each in self.frames.values())
        went_on = any(shown[-1].at > hold.ended for shown in story.shown.values() if shown)
        went_on |= (story.episode.record.ended_at or 0) > hold.ended and story.episode.scores is not None
        return hold.was_waited_for and went_on and all(len(set(each)) <= most for each in played)

    def move(self, slot: int) -> Frame | None:
        return next(iter(self.story.actions[slot][self.hold.moves[slot] :]), None)

    def _readings(self, audience: Audience, frames: Sequence[Frame]) -> Iterator[tuple[KeyPath, tuple[Any, str]]]:
        for frame in frames:
            topic = LOG if audience == LOG else topic_of(frame.data, self.story.profile)
            for path, value in _parts(frame).items():
                yield (topic, *path), (value, frame.preview(400))
                words = TOKEN.findall(value)[:_MOST_WORDS] if isinstance(value, str) else []
                for index, word in enumerate(words if len(words) > 1 else ()):
                    yield (topic, *path, index), (word, frame.preview(400))

    def news(self, mover: int) -> dict[tuple[Audience, KeyPath], tuple[Any, str]]:
        """Each value that an audience other than the mover had not been shown before, with the message it came in."""
        found: dict[tuple[Audience, KeyPath], tuple[Any, str]] = {}
        for viewer, frames in self.frames.items():
            if viewer != mover and frames:
                earlier = [each.frame for each in self.story.shown[viewer] if each.at < self.hold.began][-3:]
                before = {place: value for place, (value, _) in self._readings(viewer, earlier)}
                for number, frame in enumerate(frames):
                    for place, reading in self._readings(viewer, [frame]):
                        if place not in before or before[place] != reading[0]:
                            found[viewer, (number, *place)] = reading
        lines = [mask_clocks(line.encode(errors="replace")) for line in self.lines[:_MOST_WORDS]]
        # Lines are told apart by their words, since a late line of the round before may stand among them.
        seen = Counter[bytes]()
        for data in lines:
            seen[opening := re.sub(rb"\d", b"", data)[:4]] += 1
            for place, reading in self._readings(LOG, [Frame(0, "game", "text", len(data), data)]):
                found[LOG, (f"{opening!r}{seen[opening]}", *place)] = reading
        return found


def windows_of(story: Story) -> list[Window]:
    return [window for hold in holds_of(story.episode) if (window := Window(story, hold)).is_sealed]


def has_news(window: Window) -> bool:
    return any(window.news(mover) for mover in window.hold.moves)


def change_to_try(held: Story, recorded: Sequence[Story]) -> Change | None:
    """The value most likely to be showing, with another that the game will take."""
    ranked = []
    for number, window in enumerate(windows_of(held)):
        for mover in window.hold.moves:
            if (move := window.move(mover)) and (news := window.news(mover)):
                shown = {spelled(value) for value, _ in news.values()}
                for rank, change in _changes(window, mover, move, recorded):
                    ranked.append(((rank > 1, spelled(change.old) not in shown, rank, number), change))
    return min(ranked, key=lambda entry: entry[0])[1] if ranked else None


def _changes(window: Window, mover: int, move: Frame, recorded: Sequence[Story]) -> Iterator[tuple[int, Change]]:
    story, own = window.story, _parts(move)
    rivals = [_parts(each) for slot in story.slots if slot != mover for each in story.moves(slot, move.at - 1)[:1]]
    series = [[_parts(each) for each in moves[:_MOST_MOVES]] for one in recorded for moves in one.actions.values()]
    asks = [_parts(each.frame) for each in story.around(mover, move.at)[:1]]
    for place, old in own.items():
        is_speech = isinstance(old, str) and (" " in old or any(_SPEECH.fullmatch(str(key)) for key in place[-1:]))
        if is_speech or (place and _COMMITMENT.fullmatch(str(old))) or _is_bookkeeping(place, series, asks, old):
            continue
        others = [each[place] for each in (*rivals, *(one for moves in series for one in moves)) if place in each]
        choices = [value for value in others if type(value) is type(old) and value != old]
        rank = 0 if choices else 1
        if not choices and isinstance(old, str):
            lists = {path[:-1] for ask in asks for path, value in ask.items() if value == old and path[1:]}
            listed = (value for ask in asks for path, value in ask.items() if path[:-1] in lists)
            choices = [value for value in listed if isinstance(value, str) and value != old]
            if re.fullmatch(r"[0-9]{1,15}", old):
                choices.append(str(abs(int(old) - 1)))
        elif not choices and isinstance(old, int | float):
            choices, rank = [not old if isinstance(old, bool) else abs(old - 1)], 2
        # A seat may seldom name itself.
        for new in sorted(choices, key=lambda value: value == mover)[:1]:
            yield rank, Change(mover, window.hold.moves[mover], place, old, new)


def _is_bookkeeping(
    place: KeyPath, series: list[list[dict[KeyPath, Any]]], asks: list[dict[KeyPath, Any]], value: Any
) -> bool:
    """A turn's number or a slot, which the seat copies from its frame or counts up: no choice of its own."""
    if place and isinstance(place[-1], str):
        outside_lists = (item for ask in asks for item in ask.items() if all(isinstance(key, str) for key in item[0]))
        if any(path[-1:] == place[-1:] and shown == value for path, shown in outside_lists):
            return True
    runs = [[str(each[place]) for each in moves if place in each] for moves in series]
    counts = [list(map(int, run)) for run in runs if len(run) > 2 and all(re.fullmatch("[0-9]{1,15}", x) for x in run)]
    return bool(counts) and all(sorted(set(run)) == run for run in counts)


def window_with(story: Story, change: Change) -> Window | None:
    return next((each for each in windows_of(story) if each.hold.moves.get(change.slot) == change.move), None)


def compared(held: Story, changed: Story, again: Story | None = None) -> Comparison | None:
    """None unless each episode came to the changed move's round."""
    for other in windows_of(changed)[-1:]:
        for slot, place in other.hold.changed.items():
            change = Change(slot, other.hold.moves[slot], tuple(place), None, None)
            one, third = window_with(held, change), window_with(again, change) if again else None
            moves = [_parts(move) for window in (one, other) if window and (move := window.move(slot))]
            if one and (third or not again) and len(moves) == 2 and all(change.place in each for each in moves):
                change = change._replace(old=moves[0][change.place], new=moves[1][change.place])
                return Comparison(change, one.hold.held, _differences(one, other, change, third))
    return None


def _differences(one: Window, other: Window, change: Change, again: Window | None) -> list[Shows]:
    """What differs between the two, copies of the changed value first. With `again`, only what that repeats."""
    profile, found = one.story.profile, []
    first, second = one.news(change.slot), other.news(change.slot)
    third = again.news(change.slot) if again else first
    answers = [[topic_of(frame.data, profile) for frame in each.frames[change.slot]] for each in (one, other)]
    may_differ = answers[0] == answers[1] and one.story.episode.record.seed is not None
    for key, (value, message) in first.items():
        audience, place = key
        if isinstance(audience, int) and audience != one.hold.held:
            continue  # A seat that has made its own move can make no use of another's.
        if key not in second or second[key][0] == value or third.get(key, (None,))[0] != value:
            continue
        is_copy = [spelled(value), spelled(second[key][0])] == [spelled(change.old), spelled(change.new)]
        names = (profile.clock_keys, profile.id_keys, profile.lobby_keys)
        is_noise = any(isinstance(step, str) and step in each for step in place[2:] for each in names)
        # A flag may say only that the changed move was refused, and a digest of a move is meant to be shown.
        tells = not (isinstance(value, bool) or is_noise or _COMMITMENT.fullmatch(str(value)) or audience == LOG)
        if is_copy or (may_differ and tells):
            found.append(Shows(audience, place[2:], message, second[key][1], is_copy))
    return sorted(found, key=lambda each: not each.is_copy)
