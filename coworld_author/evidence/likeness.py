"""How alike two episodes are, with no knowledge of the game's protocol."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from coworld_author.evidence import episode as names
from coworld_author.evidence.differences import Difference, difference
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.frames import Frame, Sender
from coworld_author.evidence.noise import Mask
from coworld_author.evidence.unpacking import unpacked_chunks

_LARGEST_FILE = 8 * 2**20


@dataclass(frozen=True)
class Divergence:
    where: str
    difference: Difference
    times: tuple[float, float] = (math.inf, math.inf)
    """When each episode showed it; infinite for a file."""


class Trace:
    """One episode's frames and files, with their noise masked."""

    def __init__(self, episode: Episode) -> None:
        self.episode, self.mask = episode, Mask(episode.record)
        self.slots = [seat.slot for seat in episode.record.seats if seat.traffic and seat.traffic.received]

    def frames(self, slot: int, sender: Sender) -> Iterator[Frame]:
        """A frame that the game merely repeats is given once."""
        previous = None
        for frame in self.episode.frames(names.seat_frames(slot)):
            if frame.sender == sender and ((data := self.mask(frame.data)) != previous or sender == "seat"):
                previous = data
                yield replace(frame, data=data)

    def file(self, name: str) -> bytes:
        """Of a large file, its start."""
        content = bytearray()
        for chunk in unpacked_chunks(self.episode.folder / name) if self.episode.size(name) else ():
            content += chunk
            if len(content) >= _LARGEST_FILE:
                break
        return self.mask(bytes(content[:_LARGEST_FILE]))

    @cached_property
    def actions(self) -> list[tuple[float, int]]:
        """When each action passed, and whose it was."""
        recordings = ((slot, self.episode.frames(names.seat_frames(slot))) for slot in self.slots)
        return sorted((frame.at, slot) for slot, frames in recordings for frame in frames if frame.sender == "seat")

    @cached_property
    def opening_ends(self) -> float:
        """The first action with everybody seated."""
        traffic = [seat.traffic for seat in self.episode.record.seats if seat.traffic]
        seated = max((entry.connected_at or 0 for entry in traffic), default=0)
        return next((at for at, _ in self.actions if at >= seated), math.inf)

    def opening(self, slot: int) -> list[Frame]:
        frames: list[Frame] = []
        for frame in self.frames(slot, "game"):
            if frame.at > self.opening_ends or len(frames) >= 50:
                break
            frames.append(frame)
        return frames


class Likeness:
    def __init__(self, one: Episode, other: Episode) -> None:
        self.traces = (Trace(one), Trace(other))
        self._slots = [slot for slot in self.traces[0].slots if slot in self.traces[1].slots]
        self._by_key: set[str] = set()
        self._compare = partial(difference, set_aside=self._by_key, now=one.record.began)

    @property
    def has_frames(self) -> bool:
        return bool(self._slots)

    @property
    def has_files(self) -> bool:
        return all(trace.episode.size(names.REPLAY) for trace in self.traces)

    @property
    def set_aside(self) -> list[str]:
        """The noise met in the comparisons made so far."""
        return sorted(self._by_key | self.traces[0].mask.met | self.traces[1].mask.met)

    @cached_property
    def opening(self) -> Divergence | None:
        """The plainest difference in what seats were shown before anybody's action could matter."""
        found = []
        for slot in self._slots:
            one, other = (trace.opening(slot) for trace in self.traces)
            for number, (mine, theirs) in enumerate(zip(one, other, strict=False), 1):
                if differs := self._compare(mine.data, theirs.data, in_lobby=True):
                    if number > 1 and len(one) != len(other) and not differs.same_shape:
                        break  # One seat waited longer, so these are not the same moment.
                    if abs(len(one) - len(other)) > 1:
                        differs = replace(differs, is_broad=False)  # A lobby that moves with the clock.
                    found.append(Divergence(f"frame {number} to seat {slot}", differs, (mine.at, theirs.at)))
        return max(found, key=lambda divergence: divergence.difference.is_broad, default=None)

    def _first(self, sender: Sender, label: str) -> Divergence | None:
        found = []
        ends = [trace.opening_ends for trace in self.traces]
        for slot in self._slots:
            pairs = zip(*(trace.frames(slot, sender) for trace in self.traces), strict=False)
            for number, (mine, theirs) in enumerate(pairs, 1):
                in_lobby = mine.at <= ends[0] and theirs.at <= ends[1]
                if differs := self._compare(mine.data, theirs.data, in_lobby=in_lobby):
                    found.append(Divergence(label.format(number=number, slot=slot), differs, (mine.at, theirs.at)))
                    break
        return min(found, key=lambda divergence: divergence.times, default=None)

    @cached_property
    def frames(self) -> Divergence | None:
        return self._first("game", "frame {number} to seat {slot}")

    @cached_property
    def actions(self) -> Divergence | None:
        return self._first("seat", "action {number} of seat {slot}")

    def _in_file(self, name: str, label: str) -> Divergence | None:
        differs = self._compare(self.traces[0].file(name), self.traces[1].file(name))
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
    def seats_diverged_first(self) -> bool:
        """Whether a seat acted otherwise before the game did anything different."""
        if self.actions is None or self.play is None:
            return False
        return any(acted < shown for acted, shown in zip(self.actions.times, self.play.times, strict=True))

    @property
    def same_order(self) -> bool:
        """Whether actions reached the game in the same order, as far as the first difference."""
        times = self.play.times if self.play else (math.inf, math.inf)
        one, other = (
            [slot for at, slot in trace.actions if at < end] for trace, end in zip(self.traces, times, strict=True)
        )
        return all(mine == theirs for mine, theirs in zip(one, other, strict=False))

    @property
    def acts_once(self) -> bool:
        """Whether each seat makes a single submission, so that no tick can be missed."""
        return all(len({slot for _, slot in trace.actions}) == len(trace.actions) for trace in self.traces)
