"""A seat that comes late, after the others have joined in reverse order."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.causes import (
    ending_exhibits,
    ending_text,
    game_log,
    seat_log,
)
from coworld_author.checks.contract.lifecycle import never_started
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.checks.played import (
    NO_RELAY,
    REHEARSING,
    SLOW_PLAYERS,
    acted,
    baselines_crash,
    did_not_finish,
    first_of,
    in_each,
)
from coworld_author.checks.seats.broken import odd_seat
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.likeness import action_times

_FEW_TURNS = 2


@check(
    "seats.late",
    "A late seat gets to play, in any order of joining",
    why="Hosted players start on cold machines, in any order and up to minutes apart. One that loses its seat is still "
    "rated.",
    fix="Seat each player by its slot and token, whenever it comes, and wait for all until "
    "player_connect_timeout_seconds has passed.",
    commands=REHEARSING,
    needs=("late", "ordinary"),
)
@in_each("late", runtime="platform-hosted")
def late(case: Case, episode: Episode) -> Iterator[Outcome]:
    record, seat = episode.record, odd_seat(episode)
    refused = next((other for other in record.seats if _was_kept_out(other)), None)
    if seat.traffic is None:
        yield Unchecked(NO_RELAY)
    elif record.missed_the_window or _came_too_late(episode, seat):
        yield SLOW_PLAYERS
    elif refused and refused.traffic:
        situation = "it came late, after the others" if refused is seat else "seats joined in reverse order"
        yield fail(
            f"Seat {refused.slot} got HTTP {refused.traffic.refused_with} when {situation}.",
            episode=episode.name,
            slot=refused.slot,
            exhibits=[game_log(episode)],
        )
    elif never_started(episode) or record.ending == "out-of-time" or baselines_crash(case):
        yield did_not_finish(episode)
    elif record.ending != "finished":
        message = f"When seat {seat.slot} joined late, {ending_text(episode)}."
        yield fail(message, episode=episode.name, slot=seat.slot, exhibits=ending_exhibits(episode))
    else:
        yield _late_play(case, episode, seat)


def _was_kept_out(seat: SeatRecord) -> bool:
    return seat.traffic is not None and seat.traffic.refused_with is not None and seat.traffic.connected_at is None


def _came_too_late(episode: Episode, seat: SeatRecord) -> bool:
    """Whether this machine made the seat later than the game need allow."""
    record, traffic = episode.record, seat.traffic
    came = (traffic and (traffic.connected_at or traffic.refused_at)) or (seat.program and seat.program.started_at) or 0
    return bool(record.join_window and came - (record.healthy_at or 0) > 0.8 * record.join_window)


def _late_play(case: Case, episode: Episode, seat: SeatRecord) -> Outcome:
    ordinary = first_of(case, "ordinary")
    usual, traffic = ordinary.record.seats[seat.slot].traffic if ordinary else None, seat.traffic
    assert traffic
    exhibits = [game_log(episode), seat_log(episode, seat.slot)]
    if traffic.connected_at is None:
        message = f"The game was played without seat {seat.slot}, which came late but within the join window."
    elif ordinary and usual and acted(ordinary, ordinary.record.seats[seat.slot]) and not acted(episode, seat):
        was_waited_for = not _others_played_meanwhile(episode, traffic.connected_at)
        if was_waited_for and usual.sent <= _FEW_TURNS and traffic.received > usual.received / 2:
            return Unchecked(f"Seat {seat.slot} was waited for and got no turn, which may be the game's own luck.")
        message = f"Seat {seat.slot} joined late but within the join window, and never got to act."
    elif usual and traffic.sent < usual.sent / 2 and _others_played_meanwhile(episode, traffic.connected_at):
        message = f"The game began without seat {seat.slot}, which came late and missed most of its turns."
        return warn(message, episode=episode.name, slot=seat.slot)
    else:
        return Seen(f"Seat {seat.slot} joined {traffic.connected_at - (episode.record.seated_at or 0):.0f} s late.")
    return fail(message, episode=episode.name, slot=seat.slot, exhibits=exhibits)


def _others_played_meanwhile(episode: Episode, until: float) -> bool:
    return any(at < until for seat in episode.record.seats for at in action_times(episode, seat.slot)[:1])
