"""An idle seat marks its own score, the lowest. Where that mark lands needs no game that repeats."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from coworld_author.analysis.scores.board import (
    ODDS,
    Reading,
    Scoreboard,
    Trial,
    arrivals,
    idle_slots,
    is_tied,
    scores_of,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Role

# A score below every one that a baseline earned is seldom luck.
_ODDS_OF_A_PLAIN_MARK = 4
_BATCHES = (1, 2, 4, 11)


@dataclass(frozen=True)
class Misplacing:
    """One way to write scores in the wrong order."""

    message: str
    lands_at: Callable[[Episode], int]
    """Where it puts the idle seat's score."""
    trial: Callable[[int], Trial]
    """The nth episode in which that is not the seat's own slot."""
    is_one_slot: bool
    """It always puts the mark in one slot, as a weak seat does. So only a plain mark counts."""
    reads_absence: bool = True


def _slot(episode: Episode) -> int:
    return idle_slots(episode)[0]


def _lowest(episode: Episode) -> list[int]:
    scores = scores_of(episode)
    return [slot for slot, score in enumerate(scores) if score == min(scores)]


def _is_absent(episode: Episode) -> bool:
    return episode.record.seats[_slot(episode)].role == Role.ABSENT


def _with_an_idle_seat(board: Scoreboard, misplacing: Misplacing) -> list[Episode]:
    episodes = [episode for episode in board.peers if len(idle_slots(episode)) == 1]
    return [episode for episode in episodes if misplacing.reads_absence or not _is_absent(episode)]


def by_arrival(board: Scoreboard) -> Misplacing:
    def trial(number: int) -> Trial:
        slot = (number - 1) % board.size
        # A script is no use where the order of joining has been seen to change play.
        is_scripted = number == 1 and board.can_script and board.ordinary is not None and is_tied(board.ordinary)
        return Trial(
            f"join-order-idle-{number}",
            f"Seat 0 joins last, and seat {slot} never acts",
            (slot,),
            rotated=True,
            deal=number - 1,
            actions="recorded" if is_scripted else "baselines",
        )

    message = "The scores seem to be in the order of joining: an idle seat's score went to its place in that order"
    # A game may write an absent seat's score by its slot, whatever it does with those that joined.
    return Misplacing(
        message, lambda episode: arrivals(episode).index(_slot(episode)), trial, is_one_slot=False, reads_absence=False
    )


def closed_up(board: Scoreboard) -> Misplacing:
    def lands_at(episode: Episode) -> int:
        return board.size - 1 if _is_absent(episode) else _slot(episode)

    def trial(number: int) -> Trial:
        is_scripted = number == 1 and board.can_script
        return Trial(
            f"join-order-absent-{number}",
            "Seat 0 never connects",
            absent=(0,),
            deal=number - 1,
            actions="recorded" if is_scripted else "baselines",
        )

    message = "The scores seem to close up over an absent seat: its score went to the last slot"
    return Misplacing(message, lands_at, trial, is_one_slot=True)


def by_rank(board: Scoreboard) -> Iterator[Misplacing]:
    """Only where every episode's scores are sorted."""
    tables = [scores_of(episode) for episode in board.scored if not is_tied(episode)]
    for best, worst in ((0, board.size - 1), (board.size - 1, 0)):
        if tables and all(table == sorted(table, reverse=best == 0) for table in tables):
            yield _sorted(board, best, worst)


def _sorted(board: Scoreboard, best: int, worst: int) -> Misplacing:
    def trial(number: int) -> Trial:
        return Trial(
            f"join-order-rank-{number}",
            f"Seat {best}, which always has the best score, never acts",
            (best,),
            deal=number - 1,
            actions="recorded" if number == 1 and board.can_script else "baselines",
        )

    message = f"The scores seem to be sorted by rank: an idle seat's score went to slot {worst}"
    return Misplacing(message, lambda _: worst, trial, is_one_slot=True)


def read_marks(board: Scoreboard, misplacing: Misplacing) -> Reading | None:
    """None unless the marks fit this misplacing and no other reading, or an episode that could show it is wanted."""
    played = _with_an_idle_seat(board, misplacing)
    episodes = [episode for episode in played if not is_tied(episode)]
    if any(misplacing.lands_at(episode) not in _lowest(episode) for episode in episodes):
        return None
    telling = [episode for episode in episodes if misplacing.lands_at(episode) != _slot(episode)]
    controls = [episode for episode in episodes if episode not in telling]
    odds = [_odds(board, misplacing, episode, controls) for episode in telling]
    if 1 in odds:
        return None
    landings = {misplacing.lands_at(episode) for episode in telling}
    if math.prod(odds) >= ODDS and len(telling) > 1 and (misplacing.is_one_slot or (controls and len(landings) > 1)):
        return Reading("warn", f"{misplacing.message}, in each of {len(telling)} episodes.", [*telling, *controls])
    total = next((count for count in _BATCHES if count > len(telling)), 0)
    wanted = [trial for trial in map(misplacing.trial, range(1, total + 1)) if trial.name not in board.tried]
    if telling:
        reason = "An idle seat's score seems to have gone to another slot, but too few episodes show it."
        return Reading("unchecked", reason, wanted=wanted)
    was_tried = any(misplacing.lands_at(episode) != _slot(episode) for episode in played)
    return Reading("skip", "", wanted=wanted) if wanted and not was_tried else None


def _odds(board: Scoreboard, misplacing: Misplacing, episode: Episode, controls: list[Episode]) -> float:
    """Against luck putting the mark where the misplacing does."""
    scores, lowest = scores_of(episode), _lowest(episode)
    if _slot(episode) in lowest:
        return 1
    floor = min((min(scores_of(each)) for each in board.usual), default=-math.inf)
    idle_score = max((min(scores_of(each)) for each in controls), default=0)
    is_usual = scores[_slot(episode)] > (min(scores) + floor) / 2
    if is_usual and min(scores) < floor and min(scores) <= max(0, idle_score):
        return _ODDS_OF_A_PLAIN_MARK * board.size / len(lowest)
    return 1 if misplacing.is_one_slot else board.size / len(lowest)


def stays_with_its_slot(board: Scoreboard) -> bool:
    """Whether every idle seat had the lowest score, and one of them had not joined in its slot's place."""
    misplacing = by_arrival(board)
    episodes = [episode for episode in _with_an_idle_seat(board, misplacing) if not is_tied(episode)]
    is_own = all(_slot(episode) in _lowest(episode) for episode in episodes)
    return is_own and any(misplacing.lands_at(episode) not in _lowest(episode) for episode in episodes)
