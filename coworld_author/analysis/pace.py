"""Projects how long an episode takes: from its config, and when a seat uses up its deadlines."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.terms import Ending
from coworld_author.manifest.model import Manifest
from coworld_author.profile import GameProfile, numbers_in, schema_defaults

# A shorter pause may be this machine's load.
_SHORTEST_WAIT = 0.3
_WAITS_TO_SHOW_A_PACE = 3
_JOIN_WINDOW = "the join window"


@dataclass(frozen=True)
class Projection:
    seconds: float
    bound: Literal["about", "at least", "at most"]
    basis: str
    waited: float = 0.0
    """How much of that the rehearsal really waited out, on the league's clock."""


@dataclass(frozen=True)
class Wait:
    """A deadline that the game was seen to wait out."""

    name: str
    seconds: float
    """Its length in the league."""


def playing_time(episode: Episode) -> float:
    record = episode.record
    return max(0.0, (record.ended_at or 0) - record.play_began_at)


def frame_count(episode: Episode) -> int:
    """Those sent to seat 0, or to the spectator where seats have no socket."""
    traffic = episode.record.seats[0].traffic or episode.record.spectator
    return max(1, traffic.received if traffic else 0)


def explained_growth(manifest: Manifest, profile: GameProfile, short: Episode, long: Episode) -> float | None:
    """The most by which the numbers in their configs could make one episode longer than the other.

    None if a number that only one of them sets could explain any length.
    """
    defaults = schema_defaults(manifest)
    one, other = (dict(numbers_in(defaults | episode.config)) for episode in (short, long))
    no_length = {profile.seed_key.value, profile.join_window_key.value, *profile.turn_wait_keys.value}
    if (one.keys() ^ other.keys()) - no_length:
        return None
    pairs = [(one[key], other[key]) for key in one.keys() - no_length]
    pairs.append((len(short.record.seats), len(long.record.seats)))
    # A smaller number can lengthen a game too, if it is a speed.
    return math.prod(max(a, b) / min(a, b) for a, b in pairs if a > 0 and b > 0)


def _pauses(episode: Episode) -> list[float]:
    """Between the frames of seat 0, from the start of play to its end."""
    start, traffic = episode.record.play_began_at, episode.record.seats[0].traffic
    times = [frame.at for frame in episode.frames(seat_frames(0)) if frame.sender == "game" and frame.at > start]
    if episode.record.ending == Ending.FINISHED and traffic and not traffic.capped:
        times.append(max([episode.record.ended_at or 0, *times]))
    return [later - earlier for earlier, later in pairwise([start, *times])]


class Pace:
    """`silent` and `ordinary` are episodes of the fixture. `config` and `league` are of the league's variant."""

    def __init__(
        self,
        profile: GameProfile,
        config: Mapping[str, Any],
        silent: Episode,
        ordinary: Episode,
        league: Episode | None,
    ) -> None:
        self._silent, self._ordinary, self._league = silent, ordinary, league
        self._profile, self.league_waits = profile, profile.other_waits(config)
        self._short_waits = profile.other_waits(silent.config)
        self._join_seconds = profile.join_seconds(config)
        self._pauses = _pauses(silent)
        self._least = max(_SHORTEST_WAIT, max(self._pauses, default=0) / 2)
        self._waited = sorted(pause for pause in self._pauses if pause >= self._least)
        self.wait = self._deadline() if self._waited else None

    def _deadline(self) -> Wait | None:
        """None if the pauses are the game's own, or this machine's."""
        usual = _pauses(self._ordinary)
        if len(self._waited) <= sum(pause >= self._least for pause in usual) and self._waited[-1] < 1.5 * max(usual):
            return None
        # The middle one, because load may have stretched any one of them.
        pause = self._waited[len(self._waited) // 2]
        if named := self._named(pause) or self._counted_from_the_start():
            return named
        extra = playing_time(self._silent) - playing_time(self._ordinary)
        is_plain = extra > sum(self._waited) / 2 and (pause > 2 or len(self._waited) >= _WAITS_TO_SHOW_A_PACE)
        is_unusual = pause > 2 * sorted([0, *usual])[len(usual) * 9 // 10]
        return Wait("a deadline that is not in its config", pause) if is_plain and is_unusual else None

    def _named(self, pause: float) -> Wait | None:
        short = {key: seconds for key, seconds in self._short_waits.items() if key in self.league_waits}
        alike = [key for key, seconds in short.items() if 0.7 * seconds < pause < 1.3 * seconds + 0.3]
        turn_waits = self._profile.turn_wait_keys.value
        alike.sort(key=lambda key: (abs(short[key] - pause), key not in turn_waits, -self.league_waits[key]))
        return Wait(alike[0], self.league_waits[alike[0]]) if alike else None

    def _counted_from_the_start(self) -> Wait | None:
        """A lone wait may have begun before the players came. It may even be the join window."""
        record = self._silent.record
        if len(self._waited) > 1:
            return None
        ended_at = record.play_began_at + sum(self._pauses[: self._pauses.index(self._waited[0]) + 1])
        since_healthy = ended_at - (record.healthy_at or 0)
        named = self._named(since_healthy)
        if not named and record.join_window and self._join_seconds and since_healthy > 0.9 * record.join_window:
            return Wait(_JOIN_WINDOW, self._join_seconds) if self._waited[0] < 1.5 * record.join_window else None
        return named

    @property
    def _league_is_whole(self) -> bool:
        return self._league is not None and self._league.record.ending == Ending.FINISHED

    @property
    def _usual_seconds(self) -> float:
        return playing_time(self._league) if self._league else 0.0

    @property
    def _growth(self) -> float:
        """How many times the fixture's play the league's is. Frames that open and close a game do not multiply."""
        if self._league is None:
            return 1.0
        moves = [episode.record.seats[0].traffic for episode in (self._league, self._ordinary)]
        by_moves = moves[0].sent / moves[1].sent if moves[0] and moves[1] and moves[1].sent else 0
        by_frames = frame_count(self._league) / frame_count(self._ordinary)
        return max(by_frames, by_moves, 0.0 if self._league_is_whole else 1.0)

    def with_a_silent_seat(self) -> Projection | None:
        """None when too little was seen."""
        cut_short = self._silent.record.ending != Ending.FINISHED
        if self.wait is None:
            return None if cut_short else self._with_no_pause()
        count, share = float(len(self._waited)), frame_count(self._silent) / frame_count(self._ordinary)
        if cut_short and count < _WAITS_TO_SHOW_A_PACE:
            return None
        last = max(index for index, pause in enumerate(self._pauses) if pause >= self._least)
        stopped_waiting = len(self._pauses) - 1 - last > max(3, 2 * (last + 1) / count)
        # One wait that also ends the game early is a deadline for the whole game.
        if not stopped_waiting and (count > 1 or (share > 0.8 and self.wait.name != _JOIN_WINDOW)):
            count *= self._growth / (min(1, share) if cut_short else 1)
        return Projection(
            self._usual_seconds + count * self.wait.seconds,
            "about" if self._league_is_whole else "at least",
            f"{count:.0f} x {self.wait.seconds:.3g} s, {self.wait.name}",
            len(self._waited) * self.wait.seconds,
        )

    def _with_no_pause(self) -> Projection | None:
        """The game does not wait for the seat, or it sends frames while it does."""
        usual = playing_time(self._ordinary)
        extra = playing_time(self._silent) - usual
        if extra < max(1.0, usual / 4):
            bound: Literal["about", "at least"] = "about" if self._league_is_whole else "at least"
            return Projection(self._usual_seconds, bound, "the game did not wait for the seat")
        ratios = {
            self.league_waits[key] / s for key, s in self._short_waits.items() if s > 0 and key in self.league_waits
        }
        seconds = self._usual_seconds + extra * self._growth * max([1, *ratios])
        return Projection(seconds, "at most", "the game sends frames while it waits") if self._league_is_whole else None

    def with_a_slow_seat(self, slow: Episode) -> Projection | None:
        """None if the game did not stand still for the seat."""
        seen = slow.record.slow_play
        if seen is None or seen.waited_for < _WAITS_TO_SHOW_A_PACE or seen.waited_for < 2 * seen.not_waited_for:
            return None
        if self.wait and self.wait.name != seen.wait_key:
            return None  # The guess at the deadline's key was wrong.
        deadline, short_waits = self.league_waits[seen.wait_key], self._profile.other_waits(slow.config)
        moves, finished = seen.waited_for + seen.unheld, slow.record.ending == Ending.FINISHED
        for key, seconds in short_waits.items():
            ran_out = finished and not seen.unheld and 0.5 * seconds < playing_time(slow) < 1.2 * seconds + 1
            ended_early = self._league is None or frame_count(slow) < 0.9 * frame_count(self._league)
            if ran_out and ended_early and deadline < self.league_waits[key] < moves * deadline:
                return Projection(self.league_waits[key], "about", f"{key} ended the game", self.league_waits[key])
        return Projection(
            self._usual_seconds + moves * deadline,
            "about" if finished else "at least",
            f"{moves} x {deadline:.3g} s, {seen.wait_key}",
            seen.held_seconds * deadline / short_waits[seen.wait_key],
        )
