"""Whether scores follow play: an idle seat must not win, force a draw, or change nothing."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from coworld_author.analysis.model_influence import has_made_up_moves
from coworld_author.analysis.scores.board import (
    BROKEN_KINDS,
    ODDS,
    Reading,
    Scoreboard,
    Trial,
    deal_of,
    game_plays_for_seats,
    idle_slots,
    is_tied,
    of_kind,
    scores_of,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Kind, Role
from coworld_author.manifest.text import counted

_MOST_SEEDS = 14
_FEWEST_SEEDS = 3
_USUAL_SEEDS = 5
# How often an idle seat is taken to win in a game that rewards idling.
_IDLE_WINS = 0.95
# In a co-operative game, small bonuses may part the seats' scores.
_NEAR_TIE = 0.02
_COOPERATIVE = re.compile(r"(?i)(?<!non)(?<!non-)(?<![a-z])(co-?op|collaborat)")

_ALL_IDLE = "idle-all"
_OTHER_ACTIONS = Trial(
    "idle-other-actions", "Another seed, with the first seed's actions", config="other-seed", actions="recorded"
)
_PLAYS_FOR_SEATS = "The game plays for its seats, so an idle seat may do as well as a baseline."


def has_cooperative_tag(tags: Sequence[str]) -> bool:
    return any(map(_COOPERATIVE.search, tags))


def read_effort(board: Scoreboard, tags: Sequence[str]) -> Reading:
    # A seat that is there and does nothing is a way to play. A game may rightly void an episode that one never joins.
    broken = [each for each in of_kind(board.peers, *BROKEN_KINDS, Kind.IDLE) if len(idle_slots(each)) == 1]
    present = (each for each in broken if each.record.seats[idle_slots(each)[0]].role != Role.ABSENT)
    idle = list({(deal_of(each), *idle_slots(each)): each for each in present}.values())
    compared = [*board.usual, *broken]
    if len({tuple(scores_of(each)) for each in compared}) == 1:
        return _in_earnest(board, _constant(board, compared, idle))
    if not broken:
        return Reading("seen", "The scores differ between seeds. No episode with an idle seat has scores.")
    if not (idle and board.ordinary):
        return Reading("seen", "The scores differ between episodes.")
    is_cooperative = has_cooperative_tag(tags)
    if found := _changes_nothing(board, idle):
        return _in_earnest(board, found)
    if board.size > 1 and not is_cooperative:
        if found := _forces_a_draw(board, idle):
            return found
        if found := _wins(board, idle):
            return _in_earnest(board, found)
    if board.size > 1 and (is_cooperative or all(map(_is_close, board.usual))) and all(map(_is_close, idle)):
        return Reading("seen", "The seats share their score, which differs between episodes.")
    if game_plays_for_seats(board.ordinary):
        return Reading("seen", "The game plays for its seats, and the scores differ between episodes.")
    return Reading("seen", "The scores differ between episodes, and idling was not seen to pay.")


def _in_earnest(board: Scoreboard, reading: Reading) -> Reading:
    """That play earns nothing shows little, where the play was ours."""
    if reading.status in ("warn", "unchecked") and board.ordinary and has_made_up_moves(board.ordinary):
        return Reading("unchecked", "Play did no better than idling, but it followed stand-ins for a model's replies.")
    return reading


def _more_idle(board: Scoreboard, idle: Sequence[Episode], total: int) -> list[Trial]:
    """Each has a seed of its own, and the next slot, so that neither a deal nor a strong seat decides."""
    first = idle_slots(idle[0])[0]
    slots = {number: (first + number) % board.size for number in range(1, min(total, _MOST_SEEDS))}
    trials = (
        Trial(f"idle-{number}", f"Seat {slot} never acts, under another seed", (slot,), deal=number)
        for number, slot in slots.items()
    )
    return [trial for trial in trials if trial.name not in board.tried]


def _all_idle(board: Scoreboard) -> Trial:
    return Trial(_ALL_IDLE, "No seat ever acts", tuple(range(board.size)))


def _open(doubt: str, wanted: Sequence[Trial]) -> Reading:
    return Reading("unchecked", f"{doubt}, but too few episodes have scores to rule out chance.", wanted=wanted)


def _is_close(episode: Episode) -> bool:
    scores = scores_of(episode)
    return max(scores) - min(scores) <= _NEAR_TIE * abs(max(scores))


def _forces_a_draw(board: Scoreboard, idle: list[Episode]) -> Reading | None:
    # Where our holding an action back made it late, that seat was idle too.
    usual = [each for each in board.usual if not (is_tied(each) and each.record.waits_for_actions is False)]
    played, drawn = len(usual), sum(map(is_tied, usual))
    if not all(map(is_tied, idle)) or all(map(_is_close, usual)) or 3 * drawn > 2 * played:
        return None

    def odds(idle_draws: int, played: int) -> float:
        """Against every one of the idle episodes being among the draws, if idling has nothing to do with them."""
        return math.comb(played + idle_draws, idle_draws) / math.comb(drawn + idle_draws, idle_draws)

    if len(idle) >= _FEWEST_SEEDS and odds(len(idle), played) >= ODDS:
        message = (
            f"A seat that never acts forces a draw: all {len(idle)} episodes with one were drawn, against {drawn} of "
            f"{played} with none."
        )
        return Reading("warn", message, [*idle, *usual])
    if odds(_MOST_SEEDS, max(played, _MOST_SEEDS)) < ODDS:
        return None
    doubt = "An idle seat drew the game"
    if len(idle) < 2:
        return _open(doubt, _more_idle(board, idle, 2))
    # Each draw among the baselines has to be outweighed by more episodes of both sorts.
    aim = max(played, min(_MOST_SEEDS, _USUAL_SEEDS + 1 + 3 * drawn))
    total = next((count for count in range(_FEWEST_SEEDS, _MOST_SEEDS) if odds(count, aim) >= ODDS), _MOST_SEEDS)
    controls = [Trial(f"idle-none-{n}", "Another seed, with no seat idle", deal=n) for n in range(1, _MOST_SEEDS)]
    untried = [trial for trial in controls if trial.name not in board.tried]
    return _open(doubt, [*_more_idle(board, idle, total), *untried[: aim - played]])


def _wins(board: Scoreboard, idle: list[Episode]) -> Reading | None:
    """A sequential test against seats that win by luck, in which a win with a large team counts for little."""
    if board.ordinary and game_plays_for_seats(board.ordinary):
        return None
    odds, won = 1.0, []
    for episode in (each for each in idle if not _is_close(each)):
        scores = scores_of(episode)
        share = scores.count(max(scores)) / board.size
        if scores[idle_slots(episode)[0]] == max(scores):
            odds *= _IDLE_WINS / share
            won.append(episode)
        else:
            odds *= (1 - _IDLE_WINS) / (1 - share)
    if odds >= ODDS and len(won) >= _FEWEST_SEEDS:
        message = f"A seat that never acted won {len(won)} of {len(idle)} episodes against the baselines."
        return Reading("warn", message, won)
    needed = math.ceil(len(idle) * math.log(ODDS) / math.log(odds)) if odds > 1 else math.inf
    if needed > _MOST_SEEDS:
        return None
    total = min(max(int(needed), _FEWEST_SEEDS), 2 * len(idle))
    return _open("An idle seat won", _more_idle(board, idle, total))


def _changes_nothing(board: Scoreboard, idle: list[Episode]) -> Reading | None:
    """Scores that differ between seeds, but are the same under one seed with a seat idle."""
    assert board.ordinary
    usual, twin = scores_of(board.ordinary), idle[0]
    if scores_of(twin) != usual or board.is_win_or_lose or usual[idle_slots(twin)[0]] == 0:
        return None
    if game_plays_for_seats(board.ordinary):
        return Reading("seen", f"The scores differ between seeds. {_PLAYS_FOR_SEATS}")
    reseeded = next(iter(of_kind(board.peers, Kind.RESEEDED)), None)
    wanted = [_all_idle(board), *([_OTHER_ACTIONS] if board.can_script and reseeded else [])]
    doubt = "An idle seat changed no score"
    if untried := [trial for trial in wanted if trial.name not in board.tried]:
        return _open(doubt, untried)
    nobody, other = board.named(_ALL_IDLE), board.named(_OTHER_ACTIONS.name)
    if nobody is None or scores_of(nobody) != usual:
        return None
    if other and reseeded and scores_of(other) != scores_of(reseeded):
        return Reading("seen", "The game plays a baseline's moves for an idle seat. Other moves changed the scores.")
    # Where the game may be playing the baseline's moves for an idle seat, only other moves can show a fault.
    if not (other and reseeded and board.actions(other) != board.actions(reseeded)) and not is_tied(nobody):
        return Reading("unchecked", f"{doubt}. The game may play for an idle seat, and no other moves could be tried.")
    message = "Seats that never acted did as well as the baselines: the seed decides the scores, and play does not."
    return Reading("warn", message, [twin, board.ordinary, nobody, *filter(None, (other, reseeded))])


def _constant(board: Scoreboard, compared: list[Episode], idle: list[Episode]) -> Reading:
    """Equal scores show something only if play was unequal, and if luck would not give them."""
    first = compared[0]
    scores, has_idle = scores_of(first), len(compared) > len(board.usual)
    if len(compared) < 2:
        return Reading("unchecked", "It needs the scores of two episodes.")
    if (nobody := board.named(_ALL_IDLE)) and scores_of(nobody) != scores:
        return Reading("seen", "The baselines always reach the same scores, and seats that never act do not.")
    for other in of_kind(board.scored, Kind.LEAGUE, Kind.ROSTER) if is_tied(first) else ():
        if not is_tied(other):
            return Reading("seen", f"The fixture always ends in a tie, and episode {other.name} does not.")
    acted = {frozenset(filter(None, board.actions(episode))) for episode in board.usual} - {frozenset()}
    if len({frozenset(sent) for seats in acted for sent in seats}) == 1:
        return Reading(
            "unchecked",
            "The scores never changed, but the fixture's players all send the same messages in every episode. Seat a "
            "player that tries to win.",
        )
    if not has_idle and not (len(acted) > 1 and any(len(seats) > 1 for seats in acted)):
        return Reading(
            "unchecked", "The scores never changed, but no episode with an idle seat has scores to set beside them."
        )
    if not is_tied(first) and game_plays_for_seats(board.ordinary or first):
        return Reading("unchecked", f"The scores never changed. {_PLAYS_FOR_SEATS}")
    if idle and _ALL_IDLE not in board.tried:
        return _open("The scores never changed", [_all_idle(board)])
    if is_tied(first) and 0 < len(idle) < _USUAL_SEEDS:
        return _open("Every episode was drawn", _more_idle(board, idle, _USUAL_SEEDS))
    if (lacking := seeds_to_rule_out_luck(scores) - len(set(map(deal_of, compared)))) > 0:
        more = _more_idle(board, idle, len(idle) + min(lacking, len(idle))) if idle else []
        return _open("The same seats won each time", more)
    reason = "with an idle seat too" if has_idle else "though play differed"
    seeds = "" if is_tied(first) else f", over {counted(len(set(map(deal_of, compared))), 'seed')}"
    return Reading("warn", f"The scores were the same in every episode{seeds}, {reason}.", compared)


def seeds_to_rule_out_luck(scores: list[float]) -> int:
    """Were these scores dealt to the seats at random, so many seeds would seldom deal them all alike."""
    arrangements = math.factorial(len(scores)) // math.prod(map(math.factorial, Counter(scores).values()))
    return 1 if arrangements == 1 else max(_USUAL_SEEDS + 1, 1 + math.ceil(math.log(ODDS, arrangements)))
