"""What one broken or late seat does to an episode."""

from collections.abc import Iterator
from functools import partial

from coworld_author.analysis.causes import (
    crash_remedy,
    declaration_fault,
    declared_slot,
    ending_exhibits,
    ending_text,
    game_log,
    never_joined,
    seat_log,
)
from coworld_author.analysis.episode_diff import action_times
from coworld_author.analysis.logs import find_crashes
from coworld_author.checks.contract.lifecycle import never_started
from coworld_author.evidence.episode import REPLAY, RESULTS, Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.terms import Capability, Ending, Kind, Role
from coworld_author.judge.declaration import NO_RELAY, Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    SLOW_PLAYERS,
    Episodes,
    Together,
    acted,
    baselines_crash,
    did_not_finish,
    episodes_of,
    first_of,
    was_wrongly_refused,
)
from coworld_author.judge.wording import sentences

_WHY = "One broken entrant must not cost the others their episode."
_DECLARE = "Or write a failure declaration that names the seat to COGAME_PLAYER_FAILURE_URI."
_SLOW = " If the game's own wait is just longer than ours, raise --timeout-seconds."
_FEW_TURNS = 2

_broken_seat = partial(check, why=_WHY, requires=["contract.starts"])
_seated = partial(Episodes, runtime="platform-hosted")


def odd_seat(episode: Episode) -> SeatRecord:
    return next(seat for seat in episode.record.seats if seat.role != Role.BASELINE)


def _survival(case: Case, episode: Episode, situation: str, remedy: str, *same_cause_as: Kind) -> Outcome:
    """A failure that an episode of the kinds `same_cause_as` shares is left to the check named after that kind."""
    record, seat = episode.record, odd_seat(episode)
    if record.missed_the_window:
        return SLOW_PLAYERS
    if record.ending == Ending.FINISHED and seat.was_kept_out:
        return Unchecked(f"The game did not let seat {seat.slot} in, so it met only an absent seat.")
    if record.ending == Ending.FINISHED:
        return Seen("The episode ended with results.")
    if record.ending == Ending.DECLARED_FAILURE:
        if not declaration_fault(episode) and declared_slot(episode) == seat.slot:
            return Seen("The game declared that seat's failure.")
        remedy = 'Write {"message": …, "failed_policy_index": …} with the slot of the seat that failed.'
    elif (
        record.ending in (Ending.OUT_OF_TIME, Ending.PLAYER_CRASHED)
        or record.game.out_of_memory
        or never_joined(episode)
    ):
        return did_not_finish(episode)
    for kind in same_cause_as:
        if (other := first_of(case, kind)) and _cause(other) == _cause(episode):
            return Blocked(f"seats.{kind}")
    return fail(
        f"When {situation}, {ending_text(episode)}.",
        remedy + _SLOW if record.ending == Ending.STALLED else sentences(crash_remedy(episode), remedy),
        episode=episode.name,
        slot=seat.slot,
        exhibits=ending_exhibits(episode),
    )


def _left_the_lobby(case: Case, episode: Episode) -> bool:
    return any(acted(case, episode, seat) for seat in episode.record.seats)


def _cause(episode: Episode) -> tuple[object, ...]:
    """Equal for two episodes that went wrong in the same way."""
    record = episode.record
    crashes = find_crashes(episode.game_log()) if record.game.crashed else []
    return (
        record.ending,
        record.game.exit_code if record.ending == Ending.GAME_EXITED else None,
        record.files.keys() & {RESULTS, REPLAY},
        (declaration_fault(episode) is None, declared_slot(episode)),
        [crash.summary for crash in crashes[-1:]],
    )


_ABSENT = f"Start without the seat once the join window has passed. {_DECLARE}"
_SILENT = f"Give every wait for an action a deadline, then act for the seat. {_DECLARE}"
_MALFORMED = f"Treat a message that cannot be parsed, or is too large, as no action. {_DECLARE}"
_DROPPED = f"Catch errors on each seat's socket, on sending too, and go on without the seat. {_DECLARE}"
_SLOW_SEAT = "Allow for an answer that comes at any moment up to its deadline, and for a clock that runs out."
_BAD_FILE = f"Treat a file that cannot be loaded or run as a seat that never acts. {_DECLARE}"


@_broken_seat("seats.absent", "The game survives a seat that never connects", fix=_ABSENT, on=_seated(Kind.ABSENT))
def absent(case: Case, episode: Episode) -> Iterator[Outcome]:
    # Once play has begun, an absent seat is one more that never acts.
    quiet = first_of(case, Kind.SILENT)
    in_play = quiet is not None and _left_the_lobby(case, episode) and _left_the_lobby(case, quiet)
    same_cause_as = [Kind.SILENT] if in_play else []
    yield _survival(case, episode, "a seat never connected", _ABSENT, *same_cause_as)


@_broken_seat("seats.silent", "The game survives a seat that never acts", fix=_SILENT, on=_seated(Kind.SILENT))
def silent(case: Case, episode: Episode) -> Iterator[Outcome]:
    # A game that waits for a handshake keeps a silent seat in its lobby, like an absent one.
    in_lobby = not _left_the_lobby(case, episode) and len(episode.record.seats) > 1
    same_cause_as = [Kind.ABSENT] if in_lobby else []
    yield _survival(case, episode, "a seat connected and never acted", _SILENT, *same_cause_as)


@_broken_seat(
    "seats.malformed", "The game survives malformed and oversized messages", fix=_MALFORMED, on=_seated(Kind.MALFORMED)
)
def malformed(case: Case, episode: Episode) -> Iterator[Outcome]:
    traffic = odd_seat(episode).traffic
    if episode.record.ending == Ending.FINISHED and not (traffic and traffic.sent):
        yield Unchecked("The episode ended before the seat could send anything.")
    else:
        yield _survival(case, episode, "a seat sent malformed messages", _MALFORMED, Kind.SILENT, Kind.DROPPED)


@_broken_seat(
    "seats.dropped",
    "The game survives a seat that drops out",
    fix=_DROPPED,
    on=_seated(Kind.DROPPED),
    capabilities={Capability.RELAY},
)
def dropped(case: Case, episode: Episode) -> Iterator[Outcome]:
    traffic = odd_seat(episode).traffic
    if traffic is None:
        yield NO_RELAY
    elif (
        episode.record.ending == Ending.FINISHED
        and traffic.closed_by != "harness"
        and not episode.record.missed_the_window
    ):
        yield Skip("The seat exchanges too few messages to be cut off in mid-game.")
    else:
        yield _survival(case, episode, "a seat's connection was cut", _DROPPED, Kind.SILENT)


@_broken_seat(
    "seats.slow",
    "The game survives a seat that answers just inside each deadline",
    fix=_SLOW_SEAT,
    on=Together(Kind.SLOW, Kind.LEAGUE),
    capabilities={Capability.RELAY},
    compares=True,
)
def slow(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case, Kind.SLOW)
    if not episodes and first_of(case, Kind.LEAGUE) and not any(isinstance(gap, Unchecked) for gap in gaps):
        yield Skip("The league's config names no deadline for a move, or the game plays its seats itself.")
        return
    yield from gaps
    league = first_of(case, Kind.LEAGUE)
    for episode in episodes:
        ending = episode.record.ending
        if ending == Ending.OPENED:
            yield Seen("The game does not wait for a slow seat, and played on. It was not played to its end.")
        elif (
            league and ending != Ending.FINISHED and _cause(league) == _cause(episode) and ending != Ending.OUT_OF_TIME
        ):
            yield Blocked("variants.league")
        elif ending == Ending.OVERRAN or never_started(episode):
            yield did_not_finish(episode)
        else:
            yield _survival(case, episode, "a seat answered just inside each deadline", _SLOW_SEAT, Kind.SILENT)


@_broken_seat(
    "seats.bad-file",
    "The game survives an unusable player file",
    fix=_BAD_FILE,
    on=Episodes(Kind.BAD_FILE, runtime="game-hosted"),
    requires=(),  # The game reads the files as it starts, so a file may be why it never does.
)
def bad_file(case: Case, episode: Episode) -> Iterator[Outcome]:
    content = "empty" if odd_seat(episode).role == Role.EMPTY_FILE else "random bytes"
    yield _survival(case, episode, f"a seat's file was {content}", _BAD_FILE)


@check(
    "seats.late",
    "A late seat gets to play, in any order of joining",
    why="Hosted players start on cold machines, in any order and up to minutes apart. One that loses its seat is still "
    "rated.",
    fix="Seat each player by its slot and token, whenever it comes, and wait for all until "
    "player_connect_timeout_seconds has passed.",
    on=_seated(Kind.LATE, beside=[Kind.ORDINARY]),
    requires=["contract.starts"],
    capabilities={Capability.RELAY},
)
def late(case: Case, episode: Episode) -> Iterator[Outcome]:
    record, seat = episode.record, odd_seat(episode)
    refused = next((other for other in record.seats if other.was_kept_out), None)
    if seat.traffic is None:
        yield NO_RELAY
    elif record.missed_the_window or _came_too_late(episode, seat):
        yield SLOW_PLAYERS
    elif refused and was_wrongly_refused(case, refused):
        yield Blocked("contract.valid-token")
    elif refused and refused.traffic:
        situation = "it came late, after the others" if refused is seat else "seats joined in reverse order"
        yield fail(
            f"Seat {refused.slot} got HTTP {refused.traffic.refused_with} when {situation}.",
            episode=episode.name,
            slot=refused.slot,
            exhibits=[game_log(episode)],
        )
    elif never_started(episode) or record.ending == Ending.OUT_OF_TIME or baselines_crash(case):
        yield did_not_finish(episode)
    elif record.ending != Ending.FINISHED:
        message = f"When seat {seat.slot} joined late, {ending_text(episode)}."
        yield fail(
            message, crash_remedy(episode), episode=episode.name, slot=seat.slot, exhibits=ending_exhibits(episode)
        )
    else:
        yield _late_play(case, episode, seat)


def _came_too_late(episode: Episode, seat: SeatRecord) -> bool:
    """Whether this machine made the seat later than the game need allow."""
    record, traffic = episode.record, seat.traffic
    came = (traffic and (traffic.connected_at or traffic.refused_at)) or (seat.program and seat.program.started_at) or 0
    return bool(record.join_window and came - (record.healthy_at or 0) > 0.8 * record.join_window)


def _late_play(case: Case, episode: Episode, seat: SeatRecord) -> Outcome:
    ordinary = first_of(case, Kind.ORDINARY)
    usual, traffic = ordinary.record.seats[seat.slot].traffic if ordinary else None, seat.traffic
    assert traffic
    exhibits = [game_log(episode), seat_log(episode, seat.slot)]
    if traffic.connected_at is None:
        message = f"The game was played without seat {seat.slot}, which came late but within the join window."
    elif (
        ordinary
        and usual
        and acted(case, ordinary, ordinary.record.seats[seat.slot])
        and not acted(case, episode, seat)
    ):
        was_waited_for = not _others_played_meanwhile(case, episode, traffic.connected_at)
        if was_waited_for and usual.sent <= _FEW_TURNS and traffic.received > usual.received / 2:
            return Unchecked(f"Seat {seat.slot} was waited for and got no turn, which may be the game's own luck.")
        message = f"Seat {seat.slot} joined late but within the join window, and never got to act."
    elif usual and traffic.sent < usual.sent / 2 and _others_played_meanwhile(case, episode, traffic.connected_at):
        message = f"The game began without seat {seat.slot}, which came late and missed most of its turns."
        return warn(message, episode=episode.name, slot=seat.slot)
    else:
        return Seen(f"Seat {seat.slot} joined {traffic.connected_at - (episode.record.seated_at or 0):.0f} s late.")
    return fail(message, episode=episode.name, slot=seat.slot, exhibits=exhibits)


def _others_played_meanwhile(case: Case, episode: Episode, until: float) -> bool:
    return any(at < until for seat in episode.record.seats for at in action_times(episode, seat.slot, case.profile)[:1])
