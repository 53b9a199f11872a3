"""What a misbehaving model cost a seat: turns that its own player lost, and fines for a call that the game made."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from coworld_author.analysis.lost_turns import count_refusals
from coworld_author.analysis.model_trials import Trial, Trials
from coworld_author.analysis.pestering import turn_deadline
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.model_calls import Source, calls_of
from coworld_author.evidence.model_faults import BROKEN_REPLIES, ODD_TEXTS, OF_TRANSPORT, WAITS, ModelFault, Served
from coworld_author.evidence.terms import Ending
from coworld_author.profile import GameProfile

_PENALTY_KEY = re.compile("strike|penalt|fine[sd]|foul|forfeit|disqualif|kicked|banned|ejected", re.IGNORECASE)
_USUAL_DEADLINE_SECONDS = 2.0
_MOST_OF_A_TURN = 0.8


def is_not_to_blame(trial: Trial, slot: int) -> bool:
    """Whether only the game met faults. The platform holds a seat to a bad reply or a spent budget in its name."""
    served = trial.record.served
    own = [each for each in served if each.caller == slot or (each.seat == slot and each.fault not in OF_TRANSPORT)]
    return not own and any(each.caller is None for each in served)


@dataclass(frozen=True)
class Fine:
    trial: Trial
    slot: int
    clause: str
    figures: str = ""


def fines(trials: Trials, sound: Sequence[Episode], profile: GameProfile) -> Iterator[Fine]:
    """`sound` are finished episodes with sound replies, which show what befalls a seat anyway."""
    fair_scores = _scores_without_the_model(trials)
    for trial in trials.faulty:
        episode = trial.episode
        if episode.record.ending != Ending.FINISHED or trial.harm:
            continue
        for slot in (seat.slot for seat in episode.record.seats if is_not_to_blame(trial, seat.slot)):
            if slot in _thrown_out(episode) and not any(map(_thrown_out, sound)):
                yield Fine(trial, slot, "closed the connection of a seat while the others played on")
            elif key := _new_penalty(episode, slot, sound):
                yield Fine(trial, slot, f"counted `{key[:40]}` against a seat in the results")
            elif answer := _refused_as_late(trial, slot, sound, profile):
                yield Fine(trial, slot, "refused a seat's move", f"It answered: {answer}")
            elif fair_scores and (figures := _lost_points(trial, slot, fair_scores)):
                yield Fine(trial, slot, "gave a seat a lower score, though no reply changes the scores", figures)


def _thrown_out(episode: Episode) -> list[int]:
    seats = episode.record.seats
    closed = {s.slot: s.traffic.closed_at or 0 for s in seats if s.traffic and s.traffic.closed_by == "game"}
    moves = [[f.at for f in episode.frames(seat_frames(s.slot)) if f.sender == "seat"] for s in seats if closed]
    # One last move may cross the end of the game on the wire.
    return [slot for slot, at in closed.items() if any(len(times) > 1 and times[-2] > at for times in moves)]


def _penalties(episode: Episode) -> dict[str, list[object]]:
    results = episode.results.value if episode.results else None
    items = results.items() if isinstance(results, dict) else ()
    per_seat = ((key, value) for key, value in items if type(value) is list and len(value) == len(episode.record.seats))
    return {key: value for key, value in per_seat if _PENALTY_KEY.search(key) and any(value)}


def _new_penalty(episode: Episode, slot: int, sound: Sequence[Episode]) -> str | None:
    usual = {key for each in sound for key in _penalties(each)}
    return next((key for key, values in _penalties(episode).items() if values[slot] and key not in usual), None)


def _refused_as_late(trial: Trial, slot: int, sound: Sequence[Episode], profile: GameProfile) -> str | None:
    """Only after a wait, and not if a quick failure of the model gets the same words."""
    if not set(trial.record.faults) <= set(WAITS):
        return None
    first = count_refusals(trial.episode, slot, profile, None).first
    if first is None or re.search(rb"model|llm|fall.?back", first[1].data, re.IGNORECASE):
        return None
    is_usual = any(
        count_refusals(each, seat.slot, profile, None).refused for each in sound for seat in each.record.seats
    )
    return None if is_usual else first[1].preview()


def _scores_without_the_model(trials: Trials) -> list[float] | None:
    """The control's scores, if they are seen to be the same whatever the model says."""
    control = trials.control
    if control is None or control.episode.scores is None:
        return None
    # A reply that fits no schema is no move either, so the control has fallen back already.
    are_no_moves = all(call.source == Source.PLAIN for call in calls_of(control.episode))
    witnesses = {ModelFault.EMPTY, *(ODD_TEXTS if are_no_moves else ())}
    scores = [
        trial.episode.scores
        for trial in trials.faulty
        if not witnesses.isdisjoint(trial.record.faults) and not _asked_again(trial.episode, control.episode)
    ]
    return control.episode.scores if control.episode.scores in scores else None


def _asked_again(episode: Episode, control: Episode) -> bool:
    """Whether an empty reply may have been made good by a retry, so that the model's move was played after all."""
    calls = calls_of(episode)
    has_more_calls = len(calls) > len(calls_of(control))
    for index, call in enumerate(calls):
        later = next((each for each in calls[index + 1 :] if each.seat == call.seat), None)
        if call.fault == ModelFault.EMPTY and later and later.fault != ModelFault.EMPTY:
            says_why = later.prompt != call.prompt and later.prompt.startswith(call.prompt)
            if says_why or has_more_calls:
                return True
    return False


def _lost_points(trial: Trial, slot: int, fair: Sequence[float]) -> str | None:
    scores, served = trial.episode.scores, trial.record.served
    if not scores or not all(each.caller is None and each.fault in OF_TRANSPORT for each in served):
        return None
    return (
        f"Seat {slot} scored {scores[slot]:g}; with sound replies, {fair[slot]:g}."
        if scores[slot] < fair[slot]
        else None
    )


def lost_turn(trial: Trial, sound: Sequence[Episode], profile: GameProfile) -> Served | None:
    """A call that failed at once, after which its player made no move, though it does after a sound reply."""
    episode = trial.episode
    for served in trial.record.served:
        if served.caller is None or served.fault in WAITS:
            continue
        # After an error a player may be backing off, so only one that never moves again has surely lost a turn.
        until_next_call = served.fault in (*BROKEN_REPLIES, *ODD_TEXTS)
        if _sat_out(episode, served.caller, served.at, profile, until_next_call=until_next_call):
            calls = [(each, call) for each in sound for call in calls_of(each) if call.caller == served.caller]
            anyway = (_sat_out(each, served.caller, call.ended_at, profile) for each, call in calls[:50])
            return served if calls and not any(anyway) else None
    return None


def _sat_out(episode: Episode, slot: int, since: float, profile: GameProfile, *, until_next_call: bool = True) -> bool:
    traffic = episode.record.seats[slot].traffic
    if traffic is None or traffic.capped:
        return False
    calls = [call.at for call in calls_of(episode) if call.caller == slot and call.at > since]
    until = min(calls[0] if calls and until_next_call else math.inf, episode.record.ended_at or 0)
    turn = turn_deadline(episode.config, profile) or _USUAL_DEADLINE_SECONDS
    # A client library's retries can fill one turn, after which a game may end without waiting for that seat.
    rest = max(end - start for start, end in pairwise([since, *(at for at in calls if at < until), until]))
    if rest < _MOST_OF_A_TURN * turn and until - since < 2 * turn:
        return False
    return not any(f.sender == "seat" and since <= f.at <= until for f in episode.frames(seat_frames(slot)))
