"""How two episodes differ, with no knowledge of the game's protocol."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import dropwhile, islice, takewhile, zip_longest

from coworld_author.analysis.differences import Difference, comparable_start, difference
from coworld_author.analysis.noise import FIRST_FRAME, IDS, LOBBY_COUNTERS, Mask, NoisyKeys, without_id
from coworld_author.analysis.topics import is_handshake, is_small_talk, topic_of
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode, Frame, Sender
from coworld_author.evidence.episode_record import EpisodeRecord, IdPlace
from coworld_author.evidence.terms import Kind, Role
from coworld_author.evidence.unpacking import unpacked_chunks
from coworld_author.profile import GameProfile

_LARGEST_FILE = 4 * 2**20
_OPENING_FRAMES = 50
_SMALL_TALK = "lobby and heartbeat frames"


@dataclass(frozen=True)
class Divergence:
    where: str
    difference: Difference
    times: tuple[float, float] = (math.inf, math.inf)
    """When each episode showed it; infinite for a file."""


@dataclass(frozen=True, slots=True)
class Said:
    """A message with its noise masked. `number` counts its sender's messages on that socket, from 1."""

    number: int
    topic: str
    at: float
    data: bytes


def action_times(episode: Episode, slot: int, profile: GameProfile) -> list[float]:
    """When each of a seat's messages passed, leaving out the handshake that it began with."""
    sent = enumerate(frame for frame in episode.frames(names.seat_frames(slot)) if frame.sender == "seat")
    actions = dropwhile(lambda numbered: is_handshake(numbered[0], numbered[1].data, profile), sent)
    return [frame.at for _, frame in actions]


def by_topic(one: Iterable[Said], other: Iterable[Said]) -> Iterator[tuple[Said, Said]]:
    """Pairs the nth message of each topic with the other episode's nth."""
    unpaired: dict[str, tuple[deque[Said], deque[Said]]] = defaultdict(lambda: (deque(), deque()))
    for both in zip_longest(one, other):
        for side, said in enumerate(both):
            if said:
                mine, theirs = queues = unpaired[said.topic]
                queues[side].append(said)
                if mine and theirs:
                    yield mine.popleft(), theirs.popleft()


def _span(*episodes: Episode) -> float:
    """Seconds from the first start to the last end."""
    starts = [episode.record.began or 0 for episode in episodes]
    longest = max(max(episode.record.seconds, episode.record.ended_at or 0) for episode in episodes)
    return max(starts) - min(starts) + longest


def carried_ids(episodes: Iterable[Episode]) -> list[IdPlace]:
    """Where the game puts its per-episode ids, as scripted seats have found by repeating the same seed."""
    repeats = (each.record for each in episodes if {Kind.CONTROL, Kind.SAME_ACTIONS} & set(each.record.kinds))
    return [place for record in repeats if record.scripted for place in record.scripted.ids]


def _whose_actions(record: EpisodeRecord) -> str:
    """The name of the episode in which the baselines chose them."""
    untouched = all(seat.scripted and seat.role in (Role.BASELINE, Role.LATE) for seat in record.seats)
    return record.scripted.source if record.scripted and untouched else record.name


class Trace:
    """One episode's frames and files, with their noise masked."""

    def __init__(self, episode: Episode, profile: GameProfile, ids: Sequence[IdPlace] = ()) -> None:
        self.episode, self.profile, self.mask = episode, profile, Mask(episode.record)
        self._ids = [place for place in ids if place.form != "json"]
        self.slots = [seat.slot for seat in episode.record.seats if seat.traffic and seat.traffic.received]

    def _frames(self, slot: int, sender: Sender) -> Iterator[tuple[int, Frame]]:
        return enumerate((item for item in self.episode.frames(names.seat_frames(slot)) if item.sender == sender), 1)

    def sent(self, slot: int) -> Iterator[Said]:
        return (Said(number, "", frame.at, self.mask(frame.data)) for number, frame in self._frames(slot, "seat"))

    def shown(self, slot: int) -> Iterator[Said]:
        """Without small talk, and a frame that the game merely repeats is given once."""
        previous = b""
        for number, frame in self._frames(slot, "game"):
            if is_small_talk(frame.data, self.profile):
                self.mask.met.add(_SMALL_TALK)
                continue
            data, in_lobby = self.mask(self._without_ids(frame.data, number)), frame.at <= self.opening_ends
            if data != previous and (
                not in_lobby or difference(previous, data, NoisyKeys(self.profile), in_lobby=True)
            ):
                yield Said(number, topic_of(data, self.profile), frame.at, data)
            previous = data

    def _without_ids(self, data: bytes, number: int) -> bytes:
        topics = (topic_of(data, self.profile), FIRST_FRAME if number == 1 else None) if self._ids else ()
        for place in self._ids:
            if place.topic in topics:
                self.mask.met.add(IDS)
                data = without_id(data, place)
        return data

    def file(self, name: str) -> bytes:
        """Of a large file, its start."""
        content = bytearray()
        for chunk in unpacked_chunks(self.episode.folder / name) if self.episode.size(name) else ():
            content += chunk
            if len(content) >= _LARGEST_FILE:
                break
        return comparable_start(self.mask(bytes(content[:_LARGEST_FILE])))

    @cached_property
    def actions(self) -> list[tuple[float, int]]:
        """When each action passed, and whose it was."""
        return sorted((at, slot) for slot in self.slots for at in action_times(self.episode, slot, self.profile))

    @cached_property
    def opening_ends(self) -> float:
        """The first action with everybody seated."""
        seated = self.episode.record.all_joined_at
        return next((at for at, _ in self.actions if at >= seated), math.inf)

    def opening(self, slot: int, until: float) -> list[Said]:
        ends = min(until, self.opening_ends)
        return list(islice(takewhile(lambda said: said.at <= ends, self.shown(slot)), _OPENING_FRAMES))


class EpisodeDiff:
    """Get one from `diff_of`. It keeps what it has found, and none of the frames."""

    def __init__(self, one: Episode, other: Episode, profile: GameProfile, ids: Sequence[IdPlace]) -> None:
        carried = frozenset(str(each.place[-1]) for each in ids if each.form == "json" and each.place)
        self.profile, self.traces = profile, (Trace(one, profile, ids), Trace(other, profile, ids))
        self.slots = [slot for slot in self.traces[0].slots if slot in self.traces[1].slots]
        self.noise = NoisyKeys(profile, (one.record.seed, other.record.seed), _span(one, other), carried)
        self._compare = partial(difference, noise=self.noise, now=one.record.began)

    @cached_property
    def has_frames(self) -> bool:
        return any(all(next(trace.shown(slot), None) for trace in self.traces) for slot in self.slots)

    @cached_property
    def has_openings(self) -> bool:
        return next(self.opening_pairs(), None) is not None

    @property
    def has_files(self) -> bool:
        return all(trace.episode.size(names.REPLAY) for trace in self.traces)

    @property
    def set_aside(self) -> list[str]:
        """The noise met in the comparisons made so far."""
        return sorted(self.noise.met | self.traces[0].mask.met | self.traces[1].mask.met)

    def openings(self, slot: int) -> tuple[list[Said], list[Said]]:
        """What each episode showed a seat before anybody's action could matter."""
        # Even a greeting can matter, if it is not the same twice.
        ends = self.actions.times if self.actions else (math.inf, math.inf)
        one, other = self.traces
        return one.opening(slot, ends[0]), other.opening(slot, ends[1])

    def opening_pairs(self) -> Iterator[tuple[Said, Said]]:
        return (pair for slot in self.slots for pair in by_topic(*self.openings(slot)))

    @cached_property
    def opening(self) -> Divergence | None:
        """The plainest difference in the openings."""
        found = []
        for slot in self.slots:
            one, other = self.openings(slot)
            for mine, theirs in by_topic(one, other):
                if differs := self._compare(mine.data, theirs.data, in_lobby=True):
                    if mine.number > 1 and len(one) != len(other) and not differs.same_length:
                        break  # One seat waited longer, so these are not the same moment.
                    if abs(len(one) - len(other)) > 1:
                        differs = replace(differs, is_broad=False)  # A lobby that moves with the clock.
                    found.append(Divergence(f"frame {mine.number} to seat {slot}", differs, (mine.at, theirs.at)))
        return max(found, key=lambda divergence: divergence.difference.is_broad, default=None)

    @cached_property
    def opening_doubts(self) -> set[str]:
        """The keys of the opening whose numbers differ, and could be a clock or the game."""
        noise = replace(self.noise, met=set(), doubtful=set())
        for mine, theirs in self.opening_pairs():
            difference(mine.data, theirs.data, noise, in_lobby=True)
        return noise.doubtful

    @cached_property
    def _counters_drift(self) -> bool:
        """A counter that ran during the lobby, or counts heartbeats, stays apart for the rest of the episode."""
        _ = self.opening  # Comparing the openings notes the noise in them.
        return any(kind.startswith((LOBBY_COUNTERS, _SMALL_TALK)) for kind in self.set_aside)

    def _first(self, messages: Callable[[Trace, int], Iterator[Said]], label: str, drift: bool) -> Divergence | None:
        found = []
        for slot in self.slots:
            for mine, theirs in by_topic(*(messages(trace, slot) for trace in self.traces)):
                if differs := self._compare(mine.data, theirs.data, in_lobby=drift):
                    found.append(Divergence(label.format(number=mine.number, slot=slot), differs, (mine.at, theirs.at)))
                    break
        return min(found, key=lambda divergence: divergence.times, default=None)

    @cached_property
    def frames(self) -> Divergence | None:
        return self._first(Trace.shown, "frame {number} to seat {slot}", self._counters_drift)

    @cached_property
    def actions(self) -> Divergence | None:
        # Two readings of one script differ only in the ids that were carried over.
        one, other = (trace.episode.record for trace in self.traces)
        if (one.scripted or other.scripted) and _whose_actions(one) == _whose_actions(other):
            return None
        return self._first(Trace.sent, "action {number} of seat {slot}", drift=True)

    def _in_file(self, name: str, label: str) -> Divergence | None:
        differs = self._compare(self.traces[0].file(name), self.traces[1].file(name), in_lobby=self._counters_drift)
        return Divergence(label, differs) if differs else None

    @cached_property
    def replay(self) -> Divergence | None:
        return self._in_file(names.REPLAY, "the replay")

    @cached_property
    def results(self) -> Divergence | None:
        return self._in_file(names.RESULTS, "the results")

    @property
    def play(self) -> Divergence | None:
        """The first difference in anything that the game produced."""
        return self.frames or self.replay or self.results

    @property
    def same_outcome(self) -> bool:
        return self.actions is None and self.traces[0].episode.scores == self.traces[1].episode.scores

    def changed_nothing(self, divergence: Divergence) -> bool:
        """A small difference that moved neither an action nor a score is an id or a counter."""
        return self.same_outcome and not divergence.difference.is_broad

    @property
    def parted(self) -> bool:
        """Whether play differed by more than an id or a counter."""
        return any(found and not self.changed_nothing(found) for found in (self.play, self.replay))

    @cached_property
    def frames_differ_broadly(self) -> bool:
        """Whether any two frames differ by more than an id or a counter."""
        pairs = (pair for slot in self.slots for pair in by_topic(*(trace.shown(slot) for trace in self.traces)))
        found = (self._compare(mine.data, theirs.data, in_lobby=self._counters_drift) for mine, theirs in pairs)
        return any(differs and differs.is_broad for differs in found)


def diff_of(one: Episode, other: Episode, profile: GameProfile, ids: Sequence[IdPlace] = ()) -> EpisodeDiff:
    """The same object for all who ask, so that each comparison is made once. `ids` default to the episodes' own."""
    ids = ids or [place for each in (one, other) if each.record.scripted for place in each.record.scripted.ids]
    return _kept_diff(one, other, profile, tuple(ids))


_kept_diff = lru_cache(maxsize=32)(EpisodeDiff)
