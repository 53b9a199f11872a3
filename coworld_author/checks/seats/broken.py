"""What one broken seat does to an episode."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.causes import (
    declaration_fault,
    declared_slot,
    ending_exhibits,
    ending_text,
)
from coworld_author.checks.contract.lifecycle import never_started
from coworld_author.checks.crashes import find_crashes
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, fail
from coworld_author.checks.played import (
    NO_RELAY,
    REHEARSING,
    SLOW_PLAYERS,
    acted,
    did_not_finish,
    first_of,
    in_each,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord

_SITUATIONS = {
    "absent": "When a seat never connected",
    "silent": "When a seat connected and never acted",
    "malformed": "When a seat sent malformed messages",
    "dropped": "When a seat's connection was cut",
    "empty-file": "When a seat's file was empty",
    "garbage-file": "When a seat's file was random bytes",
}
_WHY = "One broken entrant must not cost the others their episode."
_DECLARE = "Or write a failure declaration that names the seat to COGAME_PLAYER_FAILURE_URI."
_SLOW = " If the game's own wait is just longer than ours, raise --timeout-seconds."


def odd_seat(episode: Episode) -> SeatRecord:
    return next(seat for seat in episode.record.seats if seat.role != "baseline")


def _survival(case: Case, episode: Episode, remedy: str, *same_cause_as: str) -> Outcome:
    record, seat = episode.record, odd_seat(episode)
    if record.missed_the_window:
        return SLOW_PLAYERS
    if record.ending == "finished":
        return Seen("The episode ended with results.")
    if record.ending == "declared-failure":
        if not declaration_fault(episode) and declared_slot(episode) == seat.slot:
            return Seen("The game declared that seat's failure.")
        remedy = 'Write {"message": …, "failed_policy_index": …} with the slot of the seat that failed.'
    elif record.ending in ("out-of-time", "player-crashed") or record.game.out_of_memory:
        return did_not_finish(episode)
    elif never_started(episode) and seat.role in ("absent", "silent", "malformed", "dropped"):
        return Unchecked("The game did not start.")
    for kind in same_cause_as:
        if (other := first_of(case, kind)) and _cause(other) == _cause(episode):
            return Unchecked(f"The game fails in the same way when a seat is {kind}; see seats.{kind}.")
    return fail(
        f"{_SITUATIONS[seat.role]}, {ending_text(episode)}.",
        remedy + _SLOW * (record.ending == "stalled"),
        episode=episode.name,
        slot=seat.slot,
        exhibits=ending_exhibits(episode),
    )


def _left_the_lobby(episode: Episode) -> bool:
    return any(acted(episode, seat) for seat in episode.record.seats)


def _cause(episode: Episode) -> tuple[str, list[str]]:
    crashes = find_crashes(episode.game_log()) if episode.record.game.crashed else []
    return ending_text(episode), [crash.summary for crash in crashes[-1:]]


_ABSENT = f"Start without the seat once the join window has passed. {_DECLARE}"
_SILENT = f"Give every wait for an action a deadline, then act for the seat. {_DECLARE}"
_MALFORMED = f"Treat a message that cannot be parsed, or is too large, as no action. {_DECLARE}"
_DROPPED = f"Catch errors on each seat's socket, on sending too, and go on without the seat. {_DECLARE}"
_BAD_FILE = f"Treat a file that cannot be loaded or run as a seat that never acts. {_DECLARE}"


@check(
    "seats.absent",
    "The game survives a seat that never connects",
    why=_WHY,
    fix=_ABSENT,
    commands=REHEARSING,
    needs=("absent",),
)
@in_each("absent", runtime="platform-hosted")
def absent(case: Case, episode: Episode) -> Iterator[Outcome]:
    # Once play has begun, an absent seat is one more that never acts.
    quiet = first_of(case, "silent")
    in_play = quiet is not None and _left_the_lobby(episode) and _left_the_lobby(quiet)
    yield _survival(case, episode, _ABSENT, *["silent"] * in_play)


@check(
    "seats.silent",
    "The game survives a seat that never acts",
    why=_WHY,
    fix=_SILENT,
    commands=REHEARSING,
    needs=("silent",),
)
@in_each("silent", runtime="platform-hosted")
def silent(case: Case, episode: Episode) -> Iterator[Outcome]:
    # A game that waits for a handshake keeps a silent seat in its lobby, like an absent one.
    in_lobby = not _left_the_lobby(episode) and len(episode.record.seats) > 1
    yield _survival(case, episode, _SILENT, *["absent"] * in_lobby)


@check(
    "seats.malformed",
    "The game survives malformed and oversized messages",
    why=_WHY,
    fix=_MALFORMED,
    commands=REHEARSING,
    needs=("malformed",),
)
@in_each("malformed", runtime="platform-hosted")
def malformed(case: Case, episode: Episode) -> Iterator[Outcome]:
    traffic = odd_seat(episode).traffic
    if episode.record.ending == "finished" and not (traffic and traffic.sent):
        yield Unchecked("The episode ended before the seat could send anything.")
    else:
        yield _survival(case, episode, _MALFORMED, "silent", "dropped")


@check(
    "seats.dropped",
    "The game survives a seat that drops out",
    why=_WHY,
    fix=_DROPPED,
    commands=REHEARSING,
    needs=("dropped",),
)
@in_each("dropped", runtime="platform-hosted")
def dropped(case: Case, episode: Episode) -> Iterator[Outcome]:
    traffic = odd_seat(episode).traffic
    if traffic is None:
        yield Unchecked(NO_RELAY)
    elif (
        episode.record.ending == "finished" and traffic.closed_by != "harness" and not episode.record.missed_the_window
    ):
        yield Skip("The seat exchanges too few messages to be cut off in mid-game.")
    else:
        yield _survival(case, episode, _DROPPED, "silent")


@check(
    "seats.bad-file",
    "The game survives an unusable player file",
    why=_WHY,
    fix=_BAD_FILE,
    commands=REHEARSING,
    needs=("bad-file",),
)
@in_each("bad-file", runtime="game-hosted")
def bad_file(case: Case, episode: Episode) -> Iterator[Outcome]:
    yield _survival(case, episode, _BAD_FILE)
