"""Whether play differed, and whether scores that did not follow it can be put down to chance."""

from collections.abc import Sequence
from itertools import islice

from coworld_author.analysis.episode_diff import MOST_GREETINGS, Trace
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.terms import Role
from coworld_author.profile import GameProfile

_ACTIONS_READ = 200
_TURNS_UNANSWERED = 4
_WIN_DRAW_OR_LOSS = {-1, 0, 0.5, 1}
_OUTCOMES = 3


def _actions(episode: Episode, profile: GameProfile) -> set[tuple[bytes, ...]]:
    """Each different sequence of messages that a seat sent."""
    trace = Trace(episode, profile)
    sent = (tuple(said.data for said in islice(trace.sent(slot), _ACTIONS_READ)) for slot in trace.slots)
    return set(filter(None, sent))


def seats_act_alike(episodes: Sequence[Episode], profile: GameProfile) -> bool:
    """Whether every seat that was seen sent the same messages, in every episode, as stubs do."""
    return len({frozenset(sent) for episode in episodes for sent in _actions(episode, profile)}) == 1


def seats_act_unlike(episodes: Sequence[Episode], profile: GameProfile) -> bool:
    """Whether seats were seen to act unlike each other, and unlike themselves in another episode."""
    seen = {frozenset(actions) for episode in episodes if (actions := _actions(episode, profile))}
    return len(seen) > 1 and any(len(actions) > 1 for actions in seen)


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


def deals(episodes: Sequence[Episode]) -> int:
    """How many seeds were played. An episode with none has drawn its own."""
    return len({episode.name if episode.record.seed is None else episode.record.seed for episode in episodes})


def has_a_team(scores: Sequence[float]) -> bool:
    """Whether some seats, but not all, share a score."""
    return 1 < len(set(scores)) < len(scores)


def shares_with_a_team(episode: Episode) -> bool:
    scores = episode.scores or []
    return 1 < scores.count(scores[_idle_slot(episode)]) < len(scores)


def is_win_or_lose(episodes: Sequence[Episode]) -> bool:
    """Whether scores only say who won, so that a seat can play worse and get the same."""
    values = {score for episode in episodes for score in episode.scores or ()}
    has_a_winner = any(len(set(episode.scores or ())) > 1 for episode in episodes)
    spreads = {tuple(sorted(episode.scores or ())) for episode in episodes}
    return values <= _WIN_DRAW_OR_LOSS or (has_a_winner and len(values) <= _OUTCOMES and len(spreads) < len(values))


def idling_pays(episode: Episode, usual: list[float], peers: Sequence[Episode]) -> bool:
    """In a co-operative game the idle seat ties with the others, but the tie is lower than usual."""
    slot, scores = _idle_slot(episode), episode.scores or []
    # Where seats are unequal, the idle one may trail and still lose nothing. But a loser's fixed score cannot fall.
    elsewhere = {score for peer in peers if peer.scores != usual for score in peer.scores or ()}
    lost_nothing = scores == usual and bool(elsewhere) and scores[slot] not in {0, *elsewhere}
    return lost_nothing or scores[slot] >= max([*scores, *usual[slot : slot + 1]])


def _idle_slot(episode: Episode) -> int:
    return next(seat.slot for seat in episode.record.seats if seat.role != Role.BASELINE)
