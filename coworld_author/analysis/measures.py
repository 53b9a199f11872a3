"""Ways to measure how far apart two episodes are. Each gives the number of values that differ, part by part."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise

from coworld_author.analysis.differences import NOT_JSON, RUN_BYTES, KeyPath, amounts, differing_bytes, parse, runs_in
from coworld_author.analysis.episode_diff import EpisodeDiff, Said, Trace, by_topic
from coworld_author.analysis.replays import start_amounts
from coworld_author.evidence.episode import REPLAY, RESULTS

Amounts = Counter[KeyPath]

# Fewer could agree, or differ, by chance.
CONVINCING_VALUES = 3

_SEATS_READ = 4
_FIRST_FRAMES = 3
_FRAMES_READ = 240
_BYTES_READ = 2**18
_ENDS_OF_A_FRAME = 2**15
_FRAMES_TO_SEE_MOTION = 3
_FRAMES_OF_A_STREAM = 24


@dataclass(frozen=True)
class Measure:
    subject: str
    """What is compared, as a report names it."""
    between: Callable[[EpisodeDiff], Amounts]
    least: int
    """How many values a seed must change for it to be no accident."""


def _of_payloads(diff: EpisodeDiff, label: str, one: bytes, other: bytes) -> Amounts:
    found = amounts(one, other, diff.noise, now=diff.traces[0].episode.record.began)
    return Counter({(label, *part): count for part, count in found.items()})


def _in_openings(diff: EpisodeDiff) -> Amounts:
    found = Amounts()
    for mine, theirs in diff.opening_pairs():
        # The largest, not the sum: a value that every seat is shown is one value.
        found |= _of_payloads(diff, mine.topic, mine.data, theirs.data)
    return found


def _in_what_stands_still(diff: EpisodeDiff) -> Amounts:
    """Leaves out all that moves within one episode, which the moment of joining would explain."""
    found = Amounts()
    for slot in diff.slots[:_SEATS_READ]:
        streams = [list(islice(trace.shown(slot), _FRAMES_READ)) for trace in diff.traces]
        for topic in {said.topic for said in diff.openings(slot)[0]}:
            one, other = ([said for said in stream if said.topic == topic] for stream in streams)
            if min(len(one), len(other)) >= _FRAMES_TO_SEE_MOTION:
                found |= _still_differences(diff, one, other)
    return found


def _still_differences(diff: EpisodeDiff, one: list[Said], other: list[Said]) -> Amounts:
    topic, now = one[0].topic, diff.traces[0].episode.record.began
    steps = [(before.data, after.data) for stream in (one, other) for before, after in pairwise(stream)]
    if all(parse(said.data) is not NOT_JSON for said in (one[0], other[0])):
        moving = {part for step in steps for part in _of_payloads(diff, topic, *step)}
        found = _of_payloads(diff, topic, one[0].data, other[0].data)
        return Counter({part: count for part, count in found.items() if part not in moving})
    if any(len(before) != len(after) for before, after in (*steps, (one[0].data, other[0].data))):
        return Amounts()
    offsets = differing_bytes(one[0].data, other[0].data, diff.noise, now)
    still = [at for at in offsets if all(before[at] == after[at] for before, after in steps)]
    return +Amounts({(topic,): len(still)})


def _runs_shown(trace: Trace, slot: int, frames: int) -> set[bytes]:
    runs, size = set[bytes](), 0
    for said in islice(trace.shown(slot), frames):
        # A large first frame holds its pictures at one end, and the board at the other.
        for piece in {said.data[:_ENDS_OF_A_FRAME], said.data[-_ENDS_OF_A_FRAME:]}:
            runs |= runs_in(piece)
            size += len(piece)
        if size > _BYTES_READ:
            break
    return runs


@lru_cache(maxsize=8)
def unshared_runs(diff: EpisodeDiff) -> tuple[int, int]:
    """How many runs of bytes in a seat's first frames the other episode never showed it, and how many there are.

    The seat that joined later is taken, as the other has seen all that it saw.
    """
    one, other = diff.traces
    most = (0, 0)
    for slot in diff.slots[:_SEATS_READ]:
        counts = []
        for mine, theirs in ((one, other), (other, one)):
            first = _runs_shown(mine, slot, max(1, min(_FIRST_FRAMES, len(mine.opening(slot, mine.opening_ends)))))
            counts.append((len(first - _runs_shown(theirs, slot, _FRAMES_READ)), len(first)))
        most = max(most, min(counts))
    return most


def is_one_stream(diff: EpisodeDiff) -> bool:
    """Whether each seat was shown the very same frames, from when both had joined until one game ended."""
    for slot in diff.slots[:_SEATS_READ]:
        one, other = ([hash(said.data) for said in trace.shown(slot)] for trace in diff.traces)
        if not one or not other:
            return False
        if one[0] in other:
            other = other[other.index(one[0]) :]
        elif other[0] in one:
            one = one[one.index(other[0]) :]
        both = list(zip(one[:-1], other[:-1], strict=False))  # The last frame tells the outcome.
        if len(both) < _FRAMES_OF_A_STREAM or any(mine != theirs for mine, theirs in both):
            return False
    return bool(diff.slots)


def _in_first_frames(diff: EpisodeDiff) -> Amounts:
    return +Amounts({(): unshared_runs(diff)[0] // RUN_BYTES})


def _in_replay_starts(diff: EpisodeDiff) -> Amounts:
    found = start_amounts(diff) or Amounts()
    outcome = diff.profile.outcome_keys
    kept = (part for part in found if not any(str(key) in outcome for key in part))
    return Counter({(REPLAY, *part): found[part] for part in kept})


def _in_everything(diff: EpisodeDiff) -> Amounts:
    one, other = diff.traces
    found = Amounts()
    for name in (REPLAY, RESULTS):
        found += _of_payloads(diff, name, one.file(name), other.file(name))
    for slot in diff.slots[:_SEATS_READ]:
        for mine, theirs in islice(by_topic(one.shown(slot), other.shown(slot)), _FRAMES_READ):
            found += _of_payloads(diff, mine.topic, mine.data, theirs.data)
    return found


OPENING = Measure("the opening", _in_openings, 1)
STILL_PARTS = Measure("what stands still in the first frames", _in_what_stands_still, CONVINCING_VALUES)
FIRST_FRAMES = Measure("the first frames, whichever tick a seat joins on", _in_first_frames, CONVINCING_VALUES + 1)
REPLAY_START = Measure("the start of the replay", _in_replay_starts, CONVINCING_VALUES)
EVERYTHING = Measure("the course of play", _in_everything, 1)
