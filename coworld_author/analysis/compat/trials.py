"""Whether moves count, learned by withholding them: a game that ignores a message plays the same without it."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

from coworld_author.analysis.compat.comparison import Comparison, finished, seconds_in_play, went_well
from coworld_author.analysis.compat.messages import action_kind, frames_of
from coworld_author.analysis.topics import is_greeting
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.previous import Part

ALL, ALL_AGAIN = "idle", "idle-again"

_MOST_OF_A_SORT = 3
# Fewer values than this could differ by a counter.
_TELLING_VALUES = 3
# An ignored move may still leave a trace, such as a count of errors, which is this many times smaller than its effect.
_TRACE = 4
_SLOWER, _SLOWER_BY_SECONDS, _AS_SLOW = 2.5, 3.0, 0.8


@dataclass(frozen=True)
class Trial:
    key: str
    moves: str
    """What is withheld, as in "the moves of player scout"."""
    slots: tuple[int, ...]
    kind: str | None = None
    """None for every message but a greeting."""


class Effect(Enum):
    COUNTS = auto()
    IGNORED = auto()
    NO_TRACE = auto()  # it once showed in the frames, though not in the scores, and now shows nowhere
    NEVER_COUNTED = auto()
    UNKNOWN = auto()


def trials_of(comparison: Comparison, old: Episode) -> list[Trial]:
    """Everything; one seat of each player; and each kind of action, if there are several."""
    seats, profile = old.record.seats, comparison.profile
    slots = tuple(seat.slot for seat in seats)
    trials = [Trial(ALL, "the old players' moves", slots)]
    lasts = list({seat.player: seat for seat in seats}.values())[:_MOST_OF_A_SORT] if len(seats) > 1 else []
    trials += [Trial(f"idle-{seat.slot}", f"the moves of the old player {seat.player}", (seat.slot,)) for seat in lasts]
    actions = (frame.data for _, frame in frames_of(old, "seat") if not is_greeting(frame.data, profile))
    kinds = Counter(action_kind(data, profile) for data in actions)
    for number, (kind, _) in enumerate(kinds.most_common(2 * _MOST_OF_A_SORT) if len(kinds) > 1 else (), 1):
        trials.append(Trial(f"without-{number}", f"the old players' messages with ({kind})", slots, kind))
    return trials


def effect_of(comparison: Comparison, trial: Trial) -> Effect:
    played, withheld = comparison.get(Part.TRIAL_NEW), comparison.get(Part.TRIAL_NEW, trial.key)
    before = _control(comparison, trial)
    if not (played and withheld and before and all(map(went_well, (played, withheld, *before)))):
        return Effect.UNKNOWN
    if trial.kind and all(action_kind(f.data, comparison.profile) != trial.kind for _, f in frames_of(played, "seat")):
        return Effect.UNKNOWN
    now, then = (comparison.distance(*pair, one_version=True) for pair in ((played, withheld), before))
    if then.same_scores and then.values < _TELLING_VALUES:
        is_seen = all(map(finished, before)) and (comparison.previous.game_problem is None or now.is_none)
        return Effect.NEVER_COUNTED if is_seen else Effect.UNKNOWN
    if now.same_scores and not now.values:
        return Effect.NO_TRACE if trial.kind and then.same_scores else Effect.IGNORED
    is_scored = all(map(finished, (played, withheld)))
    if is_scored and now.same_scores and not then.same_scores and now.values * _TRACE <= then.values:
        return Effect.IGNORED
    idle, again = comparison.get(Part.TRIAL_NEW, ALL), comparison.get(Part.TRIAL_NEW, ALL_AGAIN)
    if idle and again and went_well(idle) and went_well(again):
        chance = comparison.distance(idle, again, one_version=True)
        if chance.is_none and comparison.old_game_repeats:
            return Effect.COUNTS
        if trial.key == ALL and is_scored and chance.same_scores and _scores_as_if_idle(comparison, idle, before):
            return Effect.IGNORED
        is_scored = is_scored and finished(idle) and finished(again)
        if (is_scored and chance.same_scores and not now.same_scores) or chance.values * _TRACE < now.values:
            return Effect.COUNTS
    return _by_pace(comparison, played, withheld, before) if trial.key == ALL else Effect.UNKNOWN


def _control(comparison: Comparison, trial: Trial) -> tuple[Episode, Episode] | None:
    """An episode in which the moves are made, and one in which they are not: in the old game, if it can be started."""
    pair = comparison.get(Part.TRIAL_OLD), comparison.get(Part.TRIAL_OLD, trial.key)
    if comparison.previous.game_problem and trial.key == ALL:
        pair = comparison.get(Part.PREVIOUS), comparison.get(Part.TRIAL_NEW, ALL)
    return (pair[0], pair[1]) if pair[0] and pair[1] else None


def _scores_as_if_idle(comparison: Comparison, idle: Episode, before: tuple[Episode, Episode]) -> bool:
    """For a game whose frames never repeat: each try gave idle seats' scores, and in the old game none did."""
    now = [each for part in (*comparison.subject, Part.TRIAL_NEW) if (each := comparison.get(part)) and finished(each)]
    then = [*comparison.of_the_old_game(comparison.previous.tables[0]), before[0]]
    then = [each for each in then if each.record.seed == idle.record.seed and finished(each)]
    always = len(now) > 1 and all(each.scores == idle.scores for each in now)
    return always and len(then) > 1 and finished(before[1]) and all(each.scores != before[1].scores for each in then)


def _by_pace(comparison: Comparison, played: Episode, idle: Episode, before: tuple[Episode, Episode]) -> Effect:
    """With no seed nothing repeats. But a game that waits for moves goes on at once when it takes one."""

    def waits(quick: Episode | None, slow: Episode) -> bool:
        if quick is None or not finished(quick):
            return False
        short, long = seconds_in_play(quick.record), seconds_in_play(slow.record)
        return long > _SLOWER * short and long > short + _SLOWER_BY_SECONDS

    if waits(played, idle):
        return Effect.COUNTS
    is_as_slow = seconds_in_play(played.record) >= _AS_SLOW * seconds_in_play(idle.record)
    return Effect.IGNORED if is_as_slow and waits(*before) and waits(comparison.get(Part.NEW), idle) else Effect.UNKNOWN
