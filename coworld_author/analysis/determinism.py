"""Whether episodes that were given one seed and the same actions went the same way."""

import math
from collections.abc import Sequence

from coworld_author.analysis.episode_diff import Divergence, EpisodeDiff, Trace, carried_ids, diff_of
from coworld_author.analysis.seeding import SeededPair, finished_named
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.profile import GameProfile

# A much longer silence in one episode than in the other may be a deadline that passed there.
_LIKE_SILENCE_SECONDS = 0.25
LOCKSTEP_PAIR = ("lockstep-1", "lockstep-2")


def lockstep_pair(episodes: Sequence[Episode], profile: GameProfile) -> SeededPair | None:
    """One seed twice with the clock taken away, so that each action lands on the tick that it answers."""
    if not (played := finished_named(episodes, LOCKSTEP_PAIR)):
        return None
    return SeededPair(diff_of(played[0], played[1], profile, carried_ids(episodes)), None, in_lockstep=True)


def same_actions_came_first(diff: EpisodeDiff) -> bool:
    """Whether, until it first did something different, the game had read the same actions in the same order."""
    times = diff.play.times if diff.play else (math.inf, math.inf)
    if diff.actions and any(acted < shown for acted, shown in zip(diff.actions.times, times, strict=True)):
        return False
    one, other = (
        [slot for at, slot in trace.actions if at < end] for trace, end in zip(diff.traces, times, strict=True)
    )
    if math.inf in times:
        # The last actions may cross the game's ending on the wire.
        return all(mine == theirs for mine, theirs in zip(one, other, strict=False))
    silences = [_silence_before(trace, at) for trace, at in zip(diff.traces, times, strict=True)]
    return one == other and max(silences) <= 2 * min(silences) + _LIKE_SILENCE_SECONDS


def control_explains(pair: SeededPair, control: EpisodeDiff) -> bool:
    """Whether it was the baselines that parted this pair: with the first one's actions, the game repeated itself."""
    return not control.parted and (pair.ticks or not same_actions_came_first(pair.same))


def _silence_before(trace: Trace, moment: float) -> float:
    """How long the game took over its last move before this moment, whoever it was waiting for."""
    frames = (frame for slot in trace.slots for frame in trace.episode.frames(seat_frames(slot)))
    times = sorted(frame.at for frame in frames if frame.sender == "game" and frame.at <= moment)
    seated = trace.opening_ends if trace.opening_ends <= moment else moment
    recent = times[-len(trace.slots) - 1 :]
    return moment - max(recent[0], seated) if recent else 0.0


def joined_on_one_tick(diff: EpisodeDiff) -> list[bool]:
    """For each seat, whether its first frame is the same twice, to the byte."""
    firsts = [[next(trace.shown(slot), None) for trace in diff.traces] for slot in diff.slots]
    return [bool(one and other and one.data == other.data) for one, other in firsts]


def parting_of_idle_runs(diffs: Sequence[EpisodeDiff]) -> Divergence | None:
    """Where a clock-driven game with no actions went another way each time.

    A skipped frame or a start one tick late parts some of the runs; only the game itself parts all at one frame.
    """
    partings = [diff.frames for diff in diffs if all(joined_on_one_tick(diff))]
    if len(partings) < max(3, len(diffs)) or len({parting and parting.where for parting in partings}) > 1:
        return None
    return partings[0] if all(diff.frames_differ_broadly for diff in diffs) else None
