"""Whether each score is written in its own seat's slot."""

from dataclasses import replace

from coworld_author.analysis.scores import handicap
from coworld_author.analysis.scores.board import Reading, Scoreboard, arrivals, idle_slots, is_tied, of_kind
from coworld_author.analysis.scores.reordering import read_renaming, read_reordering
from coworld_author.analysis.scores.told import Witnesses, witnesses
from coworld_author.evidence.terms import Kind


def read_attribution(board: Scoreboard, *, seats_join: bool) -> Reading:
    if board.ordinary is None:
        return Reading("unchecked", "It needs the scores of an ordinary episode.")
    if board.size == 1:
        return Reading("skip", "The fixture has one seat.")
    told = witnesses(board)
    order = read_reordering(board) if seats_join else None
    if order and (order.status in ("fail", "warn") or order.wanted):
        return order if order.status == "fail" else replace(_told_otherwise(told) or order, wanted=order.wanted)
    if finding := _told_otherwise(told):
        return finding
    if all(map(is_tied, board.peers)):
        if any(map(idle_slots, board.peers)):
            return Reading("skip", "All seats have the same score in every episode, with one of them idle too.")
        return Reading("unchecked", "All seats have the same score, and no episode with an idle seat has scores.")
    seen = order or _seen_otherwise(board, told, seats_join)
    misplacings = list(handicap.by_rank(board))
    if seats_join:
        misplacings += [handicap.closed_up(board), *([] if seen else [handicap.by_arrival(board)])]
    others = [read_renaming(board), *(handicap.read_marks(board, each) for each in misplacings)]
    readings = [reading for reading in others if reading]
    if finding := next((reading for reading in readings if reading.status == "warn"), None):
        return finding
    wanted = [trial for reading in readings for trial in reading.wanted]
    doubt = next((reading for reading in readings if reading.status == "unchecked"), None)
    return replace(doubt or seen or _undecided(board, seats_join), wanted=wanted)


def _told_otherwise(told: Witnesses) -> Reading | None:
    if told.differing:
        episode, place, values = told.differing[0]
        scores = episode.scores or []
        slot = next(slot for slot, value in sorted(values.items()) if value != scores[slot])
        message = (
            f"The results give seat {slot}'s score to another slot: the game itself said {values[slot]:g}, at {place}, "
            f"and `scores[{slot}]` is {scores[slot]:g}."
        )
        return Reading("warn", message, [entry[0] for entry in told.differing])
    return None


def _seen_otherwise(board: Scoreboard, told: Witnesses, seats_join: bool) -> Reading | None:
    for episode in told.agreeing:
        scores = episode.scores or []
        if not seats_join or [scores[slot] for slot in arrivals(episode)] != scores:
            return Reading("seen", "Each score is in the slot of the seat to which the game had told it.")
    if seats_join and handicap.stays_with_its_slot(board):
        return Reading("seen", "With another order of joining, an idle seat's low score stayed in its slot.")
    return None


def _undecided(board: Scoreboard, seats_join: bool) -> Reading:
    if not seats_join:
        return Reading("skip", "The seats of a game-hosted game do not join, and its scores were not seen to move.")
    if not of_kind(board.peers, Kind.JOIN_ORDER):
        return Reading("unchecked", "It needs the scores of a `join-order` episode, and none has any.")
    return Reading(
        "unchecked",
        "No episode with another order of joining shows whose score is whose: play did not repeat, no seat is told "
        "its score, and an idle seat did not stand out.",
    )
