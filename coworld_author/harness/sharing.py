"""Which seats may share a container, and whether sharing one may have changed what their players did.

Copies of a player that share one see each other's files and ports. Most do not mind, and an episode in which they may
have is thrown out before anything reads it.
"""

from collections import defaultdict

from coworld_author.evidence.episode import seat_artifact
from coworld_author.evidence.episode_record import EpisodeRecord, SeatRecord
from coworld_author.evidence.terms import Capability, Ending, Kind, Role
from coworld_author.harness.live import LiveEpisode
from coworld_author.runtimes.interface import Group

_FEWEST = 3
# In these, one copy of each player runs as it will when hosted: as process 1 of a container of its own.
_ONE_ALONE = {Kind.ORDINARY, Kind.LEAGUE}
_UNBROKEN = {Role.BASELINE, Role.LATE, Role.SLOW}


def groups_of(live: LiveEpisode) -> dict[int, Group]:
    """By slot. Only a relayed seat shares, since only then is it seen what its player does."""
    context, record = live.context, live.record
    is_wanted = context.may_share and live.scenario.rules.shared
    if not (is_wanted and record.relayed and Capability.SHARING in context.capabilities):
        return {}
    copies = defaultdict[str, list[int]](list)
    for slot, (seat, planned) in enumerate(zip(live.seats, live.scenario.seats, strict=True)):
        player = planned.player
        needs_its_own = player.startup or (player.resources and player.resources.requests.gpu)
        if seat.runs_player and not seat.stand_in and not needs_its_own:
            copies[player.model_dump_json()].append(slot)
    sharing = [slots if _ONE_ALONE.isdisjoint(record.kinds) else slots[1:] for slots in copies.values()]
    groups = [(slots, Group(len(slots))) for slots in sharing if len(slots) >= _FEWEST]
    return {slot: group for slots, group in groups for slot in slots}


def may_be_spoiled(record: EpisodeRecord) -> bool:
    """Whether a player that shared crashed, made a file, or fared unlike its copies."""
    if record.ending in (Ending.INTERRUPTED, Ending.MACHINE_FAULT):
        return False
    sharing = [seat for seat in record.seats if seat.shared_a_container]
    if any(seat_artifact(seat.slot) in record.files or _failed_by_itself(record, seat) for seat in sharing):
        return True
    players, fates = {seat.player for seat in sharing}, defaultdict[str, set[tuple[bool, ...]]](set)
    for seat in record.seats:
        if seat.program and seat.player in players and seat.role == Role.BASELINE:
            fates[seat.player].add(_fate(record, seat))
    return any(len(each) > 1 for each in fates.values())


def _failed_by_itself(record: EpisodeRecord, seat: SeatRecord) -> bool:
    """A player may well die of its game's death, or of what we did to its connection.

    One that hung up first did not, and its going may be what ended the game.
    """
    assert seat.program and seat.traffic
    if record.ending == Ending.GAME_EXITED and seat.traffic.reached and seat.traffic.closed_by != "seat":
        return False
    was_left_alone = seat.role in _UNBROKEN or not seat.traffic.reached
    return was_left_alone and (seat.program.crashed or seat.stayed_away)


def _fate(record: EpisodeRecord, seat: SeatRecord) -> tuple[bool, ...]:
    """Only what every seat has had the time for."""
    assert seat.traffic
    if record.ending == Ending.FINISHED:
        was_waited_for = all(each.role in _UNBROKEN for each in record.seats)
        return seat.traffic.reached, seat.traffic.sent > 0, seat.has_left and was_waited_for
    return (seat.traffic.reached and record.ending in (Ending.STALLED, Ending.DECLARED_FAILURE),)
