"""What a closed network, or a firewall, did to an episode."""

import re
from collections.abc import Iterable

from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import OutsideCall, SeatRecord
from coworld_author.evidence.terms import Ending

UNNAMED_HOST = "an outside host"

_NO_ROUTE = re.compile(r"refused|timed? ?out|unreachable|no route|not known|ECONN|EHOST", re.IGNORECASE)
# The words of the C library, curl, Node and Go, and not of any one game.
_NO_WAY_OUT = re.compile(
    r"failure in name resolution|Name or service not known|Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND"
    r"|(Could not|Couldn't) resolve host|no such host|failed to lookup address",
    re.IGNORECASE,
)
_FAILED = (Ending.UNHEALTHY, Ending.GAME_EXITED, Ending.PLAYER_CRASHED, Ending.STALLED, Ending.DECLARED_FAILURE)


def tells_of_no_route(log: str) -> bool:
    return bool(_NO_ROUTE.search(log))


def found_no_route(episode: Episode, seat: SeatRecord) -> bool:
    return tells_of_no_route(episode.log_of(seat.slot))


def chose_to_stay_away(episode: Episode, seat: SeatRecord) -> bool:
    return seat.stayed_away and not found_no_route(episode, seat)


def refused_calls(episode: Episode) -> list[OutsideCall]:
    """Those that we saw; and for a program that passed our proxy and name server by, one that its log admits."""
    record = episode.record
    calls = [call for call in record.outside_calls if not call.allowed]
    if record.closed:
        named = {call.slot for call in calls}
        for slot in (None, *(seat.slot for seat in record.seats)):
            if slot not in named and _NO_WAY_OUT.search(episode.log_of(slot)):
                calls.append(OutsideCall(slot=slot, host=UNNAMED_HOST))
    return calls


def fatal_calls(episodes: Iterable[Episode]) -> dict[Episode, list[OutsideCall]]:
    """The episodes that failed after a refused call which no finished episode shows to be harmless."""
    calls = {episode: refused_calls(episode) for episode in episodes}
    harmless = {
        (episode.record.player_at(call.slot), call.host)
        for episode, refused in calls.items()
        for call in refused
        if episode.record.ending == Ending.FINISHED and not _caller_crashed(episode, call)
    }
    fatal: dict[Episode, list[OutsideCall]] = {}
    for episode, refused in calls.items():
        if episode.record.ending not in _FAILED:
            continue
        for call in refused:
            if _may_explain(episode, call) and (episode.record.player_at(call.slot), call.host) not in harmless:
                fatal.setdefault(episode, []).append(call)
    return fatal


def _caller_crashed(episode: Episode, call: OutsideCall) -> bool:
    program = episode.record.game if call.slot is None else episode.record.seats[call.slot].program
    return program is not None and program.crashed


def _may_explain(episode: Episode, call: OutsideCall) -> bool:
    """A program's crash is not excused by what another program tried to reach."""
    record = episode.record
    if record.game.crashed:
        return call.slot is None
    if record.ending == Ending.PLAYER_CRASHED:
        return call.slot is not None and record.seats[call.slot].has_left
    return True
