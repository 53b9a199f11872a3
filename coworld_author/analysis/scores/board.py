"""The episodes whose scores can be set side by side, and the terms in which they are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

from coworld_author.analysis.episode_diff import Trace
from coworld_author.analysis.topics import MOST_GREETINGS
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.terms import Ending, Kind, Role
from coworld_author.profile import GameProfile

ODDS = 1000
"""A pattern in the scores is believed once luck would give it less than one time in this many."""
USUAL_KINDS = (Kind.ORDINARY, Kind.RESEEDED, Kind.UNSEEDED)
BROKEN_KINDS = (Kind.SILENT, Kind.ABSENT, Kind.BAD_FILE)

_PLAYED_KINDS = (*USUAL_KINDS, Kind.SMOKE, Kind.IDLE)
_READ_KINDS = {*_PLAYED_KINDS, *BROKEN_KINDS, Kind.JOIN_ORDER, Kind.LATE, Kind.ROSTER, Kind.LEAGUE}
_IDLE_ROLES = {Role.SILENT, Role.ABSENT, Role.EMPTY_FILE, Role.GARBAGE_FILE}
_ACTIONS_READ = 200
_TURNS_UNANSWERED = 4
_OUTCOMES = 3


@dataclass(frozen=True)
class Trial:
    """An episode of the fixture that would help to settle a doubt."""

    name: str
    purpose: str
    idle: tuple[int, ...] = ()
    absent: tuple[int, ...] = ()
    rotated: bool = False
    """Seat 0 joins last, so that no seat joins in its slot's place."""
    deal: int = 0
    """Which of our seeds to play. 0 is that of the ordinary episode."""
    config: Literal["fixture", "other-seed", "hosted-names"] = "fixture"
    actions: Literal["baselines", "recorded", "by-arrival"] = "baselines"
    """With `by-arrival`, the first seat to join is given the recorded actions of seat 0, and so on."""


@dataclass(frozen=True)
class Reading:
    """What the episodes show. One that only wants a further episode, and doubts nothing yet, is a `skip`."""

    status: Literal["seen", "warn", "fail", "unchecked", "skip"]
    message: str
    episodes: Sequence[Episode] = ()
    """Those that show it, the plainest first."""
    wanted: Sequence[Trial] = ()


class Scoreboard:
    def __init__(self, episodes: Sequence[Episode], profile: GameProfile, *, can_script: bool) -> None:
        self.profile, self.can_script = profile, can_script
        self.tried = {episode.name for episode in episodes}
        self.scored = [episode for episode in episodes if _has_fair_scores(episode)]
        self.ordinary = next(iter(of_kind(self.scored, Kind.ORDINARY)), None)
        self.size = len((self.ordinary or self.scored[0]).record.seats) if self.scored else 0
        self.peers = [episode for episode in self.scored if len(episode.record.seats) == self.size]
        played = [episode for episode in of_kind(self.peers, *_PLAYED_KINDS) if not idle_slots(episode)]
        self.usual = list({deal_of(each): each for each in played if not is_scripted(each)}.values())
        """One episode for each seed, with a baseline in every seat."""

    def named(self, name: str) -> Episode | None:
        return next((episode for episode in self.peers if episode.name == name), None)

    @property
    def is_win_or_lose(self) -> bool:
        """Whether scores take so few values that two episodes often agree by chance."""
        spreads = {tuple(sorted(scores_of(episode))) for episode in self.usual}
        values = {score for spread in spreads for score in spread}
        return len(values) <= _OUTCOMES and len(spreads) < _OUTCOMES

    def actions(self, episode: Episode) -> list[tuple[bytes, ...]]:
        """The first messages that each seat sent."""
        return _actions(episode, self.profile, self.size)


@lru_cache(maxsize=32)
def _actions(episode: Episode, profile: GameProfile, size: int) -> list[tuple[bytes, ...]]:
    """Planning asks again and again, and a seat that seldom acts has all of its frames read."""
    trace = Trace(episode, profile)
    return [tuple(said.data for said in islice(trace.sent(slot), _ACTIONS_READ)) for slot in range(size)]


def _has_fair_scores(episode: Episode) -> bool:
    record = episode.record
    is_read = not _READ_KINDS.isdisjoint(record.kinds) and record.ending == Ending.FINISHED
    return is_read and bool(episode.scores) and not record.missed_the_window


def of_kind(episodes: Sequence[Episode], *kinds: Kind) -> list[Episode]:
    return [episode for episode in episodes if not set(kinds).isdisjoint(episode.record.kinds)]


def scores_of(episode: Episode) -> list[float]:
    return episode.scores or []


def is_tied(episode: Episode) -> bool:
    return len(set(scores_of(episode))) == 1


def is_scripted(episode: Episode) -> bool:
    return any(seat.scripted for seat in episode.record.seats)


def idle_slots(episode: Episode) -> list[int]:
    return [seat.slot for seat in episode.record.seats if seat.role in _IDLE_ROLES]


def deal_of(episode: Episode) -> int | str:
    """An episode with no seed has drawn its own."""
    return episode.name if episode.record.seed is None else episode.record.seed


def arrivals(episode: Episode) -> list[int]:
    """The slots in the order of joining, and then those that never came."""
    times = {seat.slot: seat.traffic.connected_at if seat.traffic else None for seat in episode.record.seats}
    return sorted(times, key=lambda slot: (times[slot] is None, times[slot] or 0))


def game_plays_for_seats(episode: Episode) -> bool:
    """Whether seats only register, with a prompt for example, and the game then goes on for many turns."""
    unanswered = 0
    for seat in episode.record.seats:
        if seat.traffic is None or seat.traffic.sent > MOST_GREETINGS:
            return False
        frames = episode.frames(seat_frames(seat.slot))
        later = (frame for frame in frames if frame.sender == "game" and frame.at > (seat.traffic.last_sent_at or 0))
        unanswered = max(unanswered, len(list(islice(later, _TURNS_UNANSWERED))))
    return unanswered == _TURNS_UNANSWERED
