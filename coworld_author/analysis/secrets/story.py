"""An episode as each audience saw it: the seats, the viewers of /global, and the readers of the log."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from coworld_author.analysis.differences import NOT_JSON
from coworld_author.analysis.secrets.fields import Field, Roster, fields_of, read_message, root_of, spelled
from coworld_author.analysis.topics import MOST_GREETINGS, is_greeting, topic_of
from coworld_author.evidence.episode import GAME_STDERR, GAME_STDOUT, GLOBAL_FRAMES, Episode, Frame, seat_frames
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.profile import GameProfile

Viewer = int | None
"""A seat's slot, or None for /global."""

# How many bytes of an episode's recordings are read, and how many of those are taken apart.
WHOLE, MAIN_OPENING, LONG_OPENING, OPENING = 64 * 2**20, 2_000_000, 400_000, 60_000
_TAKEN_APART = 800_000
_LEAST_FRAME_BYTES = 200
_FEWEST_FRAMES = 4
_LONG_OPENINGS = 4
_MOST_STORIES = 16
_LOBBY_FRAMES = 4
_LARGEST_VALUE = 60
_LOG_BYTES = 2**19
_LONGEST_LOG_LINE = 2_000
_FINAL = re.compile(r"(?i)final|finish|over\b|end(ed)?\b|result|done")
_FINAL_FLAG = re.compile(rb'(?i)"(?:is_?)?(?:done|finished|ended|(?:game_?)?over)"\s*:\s*true')
_DISTURBED = {
    Kind.PESTERING,
    Kind.WRONG_MOVES,
    Kind.SHRINKING,
    Kind.MALFORMED,
    Kind.DOORS,
    Kind.EARLY,
    Kind.EXPLORED,
    Kind.SEAT_PAGE,
}


class Shown:
    """One frame from the game."""

    def __init__(self, frame: Frame, viewer: Viewer, roster: Roster) -> None:
        self.frame, self.at, self.viewer, self._roster = frame, frame.at, viewer, roster

    def read(self) -> Field | None:
        """Not kept: parsed, a whole recording would take many times its size."""
        message = read_message(self.frame.data, is_text=self.frame.kind == "text")
        return None if message is NOT_JSON else root_of(message, self._roster, self.viewer)

    @cached_property
    def fields(self) -> list[Field]:
        root = self.read()
        return fields_of(root, self._roster) if root else []

    @cached_property
    def by_place(self) -> dict[str, list[Field]]:
        found = defaultdict(list)
        for field in self.fields:
            found[field.place].append(field)
        return dict(found)

    @cached_property
    def by_text(self) -> dict[str, list[Field]]:
        found = defaultdict(list)
        for field in self.fields:
            if is_indexed(field.value):
                found[spelled(field.value)].append(field)
        return dict(found)


def is_indexed(value: object) -> bool:
    """Whether `Shown.by_text` would hold it."""
    return not isinstance(value, dict | list) or len(value) <= _LARGEST_VALUE


class Story:
    """The frames and moves of one episode, by viewer. Only about `size` bytes of its recordings are read."""

    def __init__(self, episode: Episode, profile: GameProfile, size: int) -> None:
        self.episode, self.profile, record = episode, profile, episode.record
        self.roster = Roster([seat.name for seat in record.seats])
        self.slots = range(len(record.seats))
        self.viewers: list[Viewer] = [None, *self.slots]
        self.joined_at = record.all_joined_at
        self.horizon = math.inf
        """Up to when every recording was read."""
        self.shown: dict[Viewer, list[Shown]] = {}
        self.actions: dict[int, list[Frame]] = {slot: [] for slot in self.slots}
        self._share = min(size, _TAKEN_APART) // len(self.viewers)
        self._in_play: dict[Viewer, list[Shown]] = {}
        self._topics: dict[Shown, str] = {}
        for viewer in self.viewers:
            self._read(viewer, size // len(self.viewers))

    def _read(self, viewer: Viewer, room: int) -> None:
        shown = self.shown[viewer] = list[Shown]()
        for frame in self.episode.frames(GLOBAL_FRAMES if viewer is None else seat_frames(viewer)):
            if room <= 0 and len(shown) >= _LOBBY_FRAMES + _FEWEST_FRAMES:
                self.horizon = min(self.horizon, shown[-1].at)
                return
            if frame.sender == "game" and frame.at < self.joined_at and len(shown) >= _LOBBY_FRAMES:
                shown[-1] = Shown(frame, viewer, self.roster)
                continue
            room -= max(len(frame.data), _LEAST_FRAME_BYTES)
            if frame.sender == "game":
                shown.append(Shown(frame, viewer, self.roster))
            elif viewer is not None and not is_greeting(frame.data, self.profile):
                self.actions[viewer].append(frame)

    def _last_sent(self, slot: int) -> float:
        traffic = self.episode.record.seats[slot].traffic
        return (traffic.last_sent_at or 0) if traffic else 0

    @cached_property
    def plays_for_its_seats(self) -> bool:
        """Whether seats only register, and most of the game comes after that."""
        if any(len(actions) > MOST_GREETINGS for actions in self.actions.values()):
            return False
        last = max(map(self._last_sent, self.slots), default=0)
        later = [[each for each in self.shown[slot] if each.at > last] for slot in self.slots]
        return not last or any(len(after) >= _FEWEST_FRAMES for after in later)

    def last_move(self, viewer: Viewer) -> float:
        """After this, nothing that the viewer is shown can change a move."""
        record = self.episode.record
        if not self.plays_for_its_seats:
            return max(map(self._last_sent, self.slots)) if viewer is None else self._last_sent(viewer)
        if record.ending == Ending.OPENED or self.horizon < math.inf:
            return math.inf
        # Nothing marks the end of such a game's play, so only its first half is taken for play.
        played = [each.at for each in max(self.shown.values(), key=len) if each.at >= self.joined_at]
        return played[len(played) // 2] if played else 0

    def in_play(self, viewer: Viewer) -> list[Shown]:
        """The frames that came while the viewer could still make use of them."""
        if viewer not in self._in_play:
            shown = list(self.shown[viewer])
            # A seat may answer the frame that ends the game.
            while shown and self.episode.record.ending == Ending.FINISHED and self._looks_final(shown[-1]):
                shown.pop()
            until = min(self.last_move(viewer), self.horizon)
            self._in_play[viewer] = [each for each in shown if each.at <= until]
        return self._in_play[viewer]

    def topic(self, shown: Shown) -> str:
        if shown not in self._topics:
            self._topics[shown] = topic_of(shown.frame.data, self.profile)
        return self._topics[shown]

    def _looks_final(self, shown: Shown) -> bool:
        topic = self.topic(shown)
        is_named_so = not topic.startswith("{") and _FINAL.search(topic)
        return self.horizon == math.inf and bool(is_named_so or _FINAL_FLAG.search(shown.frame.data))

    def sample(self, frames: Sequence[Shown]) -> list[Shown]:
        """As many as can be taken apart in little time: the first ones, and then some from all over."""
        room = self._share // 2
        taken = list[Shown]()
        for each in frames:
            if room <= 0 and len(taken) >= _FEWEST_FRAMES:
                break
            taken.append(each)
            room -= _weight(each)
        rest = frames[len(taken) :]
        stride = math.ceil(sum(map(_weight, rest)) / max(1, self._share // 2))
        return [*taken, *rest[stride // 2 :: stride]] if rest else taken

    def around(self, viewer: Viewer, at: float) -> list[Shown]:
        """The viewer's last frame before this moment, and its first one after."""
        index = bisect_right(self.shown[viewer], at, key=lambda each: each.at)
        return self.shown[viewer][max(0, index - 1) : index + 1]

    def moves(self, slot: int, start: float, end: float = math.inf) -> list[Frame]:
        actions = self.actions[slot]
        return actions[bisect_left(actions, start, key=_time) : bisect_left(actions, end, key=_time)]

    def was_said(self, word: str, before: float) -> bool:
        """Whether a seat itself had sent this: what a seat gives away, the game has not leaked."""
        needle = word.encode(errors="replace").lower()
        return any(needle in move.data.lower() for slot in self.slots for move in self.moves(slot, 0, before))

    @cached_property
    def has_fields(self) -> dict[Viewer, bool]:
        return {viewer: any(each.fields for each in shown[: 2 * _LOBBY_FRAMES]) for viewer, shown in self.shown.items()}

    @cached_property
    def log(self) -> list[tuple[float, str]]:
        return sorted(timed_log(self.episode), key=lambda line: line[0])


def _weight(shown: Shown) -> int:
    return max(len(shown.frame.data), _LEAST_FRAME_BYTES)


def _time(frame: Frame) -> float:
    return frame.at


def timed_log(episode: Episode) -> Iterator[tuple[float, str]]:
    """The first lines of the game's log, each with a time by which it had been printed; infinite if none is known."""
    for name in (GAME_STDOUT, GAME_STDERR):
        marks, offset = episode.record.log_times.get(name, []), 0
        for line in episode.head(name, _LOG_BYTES).splitlines(keepends=True):
            offset += len(line)
            index = bisect_left(marks, offset, key=lambda mark: mark[0])
            text = line[:_LONGEST_LOG_LINE].decode(errors="replace").rstrip()
            yield marks[index][1] if index < len(marks) else math.inf, text


@lru_cache(maxsize=_MOST_STORIES + 4)
def story_of(episode: Episode, profile: GameProfile, size: int = MAIN_OPENING) -> Story:
    return Story(episode, profile, size)


def stories_of(
    main: Episode, episodes: Sequence[Episode], profile: GameProfile, size: int = MAIN_OPENING
) -> list[Story]:
    """The main episode, and the opening of each that has the same rules and another deal, or a seat that is silent."""
    stories, seeds = [story_of(main, profile, size)], {main.record.seed}
    for episode in sorted(episodes, key=_rank):
        record = episode.record
        is_alike = record.relayed and record.variant == main.record.variant and _DISTURBED.isdisjoint(record.kinds)
        is_new = record.seed is None or record.seed not in seeds or Kind.SILENT in record.kinds
        was_played = any(seat.traffic and seat.traffic.received for seat in record.seats)
        if episode is not main and is_alike and is_new and was_played and len(stories) < _MOST_STORIES:
            stories.append(story_of(episode, profile, LONG_OPENING if len(stories) <= _LONG_OPENINGS else OPENING))
            seeds.add(record.seed)
    return stories


def _rank(episode: Episode) -> tuple[int, str]:
    """By kind and name, so that the order in which episodes ended decides nothing."""
    order = (Kind.RESEEDED, Kind.SILENT, Kind.UNSEEDED, Kind.SECRETS)
    return next((rank for rank, kind in enumerate(order) if kind in episode.record.kinds), len(order)), episode.name
