"""Tells the lost turns that a model explains from those that are a player's own doing."""

from collections.abc import Callable
from enum import Enum

from coworld_author.analysis.secrets.fields import Roster
from coworld_author.analysis.topics import MOST_GREETINGS
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.model_calls import REAL_SOURCES, calls_of
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case
from coworld_author.judge.model_use import check_that_explains, model_uses, rehearsed
from coworld_author.judge.played import episodes_of, once_per_case


class Excuse(Enum):
    REFUSED = "model.calls"
    UNREACHED = "model.reached"
    NO_REPLIES = "The episode gave it no model"
    MADE_UP_REPLIES = "Its replies were ours, or the author's samples"
    REAL_REPLIES = "A real model answered"


def excuse_for(case: Case, episode: Episode, slot: int | None) -> Callable[[str], Excuse | None]:
    """A function that explains one line of this seat's log, or with None the game's."""
    profile, seats = case.profile, episode.record.seats
    roster = Roster([seat.name for seat in seats])
    game = _excuse_of(case, episode, None)
    players = {seat.slot: _excuse_of(case, episode, seat.slot) for seat in seats}
    # A narrator's trouble costs no seat a turn.
    for_seats = game if game and _game_plays_for_seats(case) else None

    def explain(line: str) -> Excuse | None:
        named = [slot] if slot is not None else [each for each in players if roster.is_mentioned(each, line)]
        excuse = next(filter(None, (players[each] for each in named or players)), for_seats)
        if profile.model_phrases.pattern.search(line):
            return (game if slot is None else None) or excuse or Excuse.NO_REPLIES
        if profile.timeout_phrases.pattern.search(line):
            return None
        # Only a reply can have become a move that the game refused.
        had_replies = excuse in (Excuse.MADE_UP_REPLIES, Excuse.REAL_REPLIES)
        is_a_refusal = profile.refusal_phrases.pattern.search(line)
        return excuse if had_replies or not is_a_refusal else None

    return explain


def _excuse_of(case: Case, episode: Episode, slot: int | None) -> Excuse | None:
    """None for a program that has nothing to do with a model."""
    program = episode.record.player_at(slot)
    if sources := {call.source for call in calls_of(episode) if call.caller == slot and call.status == 200}:
        return Excuse.REAL_REPLIES if sources <= REAL_SOURCES else Excuse.MADE_UP_REPLIES
    if check := check_that_explains(case, program):
        return Excuse(check)
    use = model_uses(case).by_program.get(program)
    return Excuse.NO_REPLIES if use and use.called else None


@once_per_case
def _game_plays_for_seats(case: Case) -> bool:
    if any(call.caller is None and call.seat is not None for each in rehearsed(case) for call in calls_of(each)):
        return True
    seats = (
        seat for episode in episodes_of(case, Kind.ORDINARY, Kind.MODEL_OFFERED)[0] for seat in episode.record.seats
    )
    return not any(seat.traffic and seat.traffic.sent > MOST_GREETINGS for seat in seats)
