"""What a peer that never reads, or a seat that connects again, does to an episode."""

from collections.abc import Iterator

from coworld_author.analysis.causes import crash_remedy, ending_exhibits, game_log, size_text
from coworld_author.analysis.harm import Symptom, bad_ending, hold_up, left_its_script, was_seen_through
from coworld_author.checks.seats.moves import blocked_by, examiner_of
from coworld_author.evidence.episode import GLOBAL_FRAMES, Episode, seat_frames
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.terms import Capability, Ending, Kind, Role
from coworld_author.evidence.wrong_moves import DEAF_VIEWER, ReturnRecord, return_record
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import SLOW_PLAYERS, Episodes, did_not_finish, first_of
from coworld_author.judge.wording import sentences
from coworld_author.report.record import Exhibit

_NEVER_WAIT = (
    "Never wait for a send: give each socket a bounded queue or a deadline, and drop a peer that falls behind."
)
_TAKE_BACK = "Let a valid token take its seat again, and have the old connection's clean-up leave the new one alone."
# What the game's kernel and a usual library hold for a peer with a small window, with room to spare.
_BUFFERED_BYTES = 256 * 2**10
_FRAMES_OF_A_WELCOME = 2
_FRAMES_MISSED = 4


def _seat_with(episode: Episode, role: Role) -> SeatRecord | None:
    return next((seat for seat in episode.record.seats if seat.role == role), None)


@check(
    "seats.deaf",
    "The game survives a seat or a viewer that never reads",
    why="A frozen player or a slow spectator fills its socket's buffers, and a send that waits then stops every seat.",
    fix=_NEVER_WAIT,
    on=Episodes(Kind.DEAF, beside=[Kind.ORDINARY, Kind.SILENT]),
    requires=["contract.starts"],
    compares=True,
)
def deaf(case: Case, episode: Episode) -> Iterator[Outcome]:
    seat, viewer = _seat_with(episode, Role.DEAF), episode.record.probes.get(DEAF_VIEWER)
    who = " and ".join(name for name, peer in (("a seat", seat), ("a viewer of /global", viewer)) if peer)
    examiner, silent = examiner_of(case), first_of(case, Kind.SILENT)
    harm = bad_ending(episode) or hold_up(episode, examiner.usual.pause, case.profile)
    # A seat that never reads never acts either.
    shared = examiner.shared_with(harm) if harm and seat else None
    if left_its_script(episode):
        return
    if episode.record.missed_the_window:
        yield SLOW_PLAYERS
    elif not was_seen_through(episode) or not who:
        yield did_not_finish(episode)
    elif harm and shared:
        yield blocked_by(shared, harm)
    elif harm and harm.symptom == Symptom.HANG and seat and silent and not was_seen_through(silent):
        yield Unchecked(
            f"When {who} never read, {harm.clause}; but beside a silent seat it was not seen to end either."
        )
    elif harm:
        remedy = sentences(crash_remedy(episode), _NEVER_WAIT) if harm.symptom == Symptom.CRASH else ""
        exhibits = [Exhibit(label="What was seen", text=harm.figures), *ending_exhibits(episode)]
        finding = warn if harm.symptom == Symptom.HOLD_UP else fail
        slot = seat.slot if seat else None
        yield finding(
            f"When {who} never read, {harm.clause}.", remedy, episode=episode.name, slot=slot, exhibits=exhibits
        )
    else:
        if seat:
            yield _what_was_shown(first_of(case, Kind.ORDINARY), seat_frames(seat.slot), "seat", not seat.was_kept_out)
        if viewer:
            yield _what_was_shown(episode, GLOBAL_FRAMES, "viewer", bool(viewer.ok))


def _what_was_shown(reader: Episode | None, frames: str, peer: str, was_let_in: bool) -> Outcome:
    """What a peer that does read is sent tells whether the buffers filled."""
    if not was_let_in:
        return Skip(f"The game did not let in the {peer} that never reads.")
    size = sum(frame.size for frame in reader.frames(frames) if frame.sender == "game") if reader else 0
    if size >= _BUFFERED_BYTES:
        return Seen(f"The game went on past a {peer} that never read, though it sends one {size_text(size)} or more.")
    return Seen(
        f"The game ended beside a {peer} that never read. That is all that was seen: the fixture sends one about "
        f"{size_text(size)}, which may not fill its buffers."
    )


@check(
    "seats.reconnect",
    "A seat can come back after losing its connection",
    why="A connection can break in a long episode, and a person reloads the page. The platform does not require a "
    "game to take the seat back, so this only warns.",
    fix=_TAKE_BACK,
    on=Episodes(Kind.RECONNECT, beside=[Kind.ORDINARY], runtime="platform-hosted"),
    requires=["contract.starts"],
    capabilities={Capability.RELAY},
    compares=True,
)
def reconnect(case: Case, episode: Episode) -> Iterator[Outcome]:
    seat, seen, harm = _seat_with(episode, Role.RECONNECTING), return_record(episode), bad_ending(episode)
    shared = examiner_of(case).shared_with(harm) if harm else None
    if left_its_script(episode):
        return
    if episode.record.missed_the_window:
        yield SLOW_PLAYERS
    elif not (was_seen_through(episode) and seat and seen):
        yield did_not_finish(episode)
    elif harm and shared:
        yield blocked_by(shared, harm)
    elif not seen.tries:
        yield did_not_finish(episode) if harm else Skip("The seat is sent too few frames to be cut off in mid-game.")
    elif harm:
        remedy, exhibits = sentences(crash_remedy(episode), _TAKE_BACK), ending_exhibits(episode)
        message = f"When a seat connected again, {harm.clause}."
        yield warn(message, remedy, episode=episode.name, slot=seat.slot, exhibits=exhibits)
    elif episode.record.ending == Ending.DECLARED_FAILURE:
        yield Skip("The game ends the episode when a seat's connection breaks.")
    else:
        yield _after_the_return(case, episode, seat, seen)


def _after_the_return(case: Case, episode: Episode, seat: SeatRecord, seen: ReturnRecord) -> Outcome:
    ordinary = first_of(case, Kind.ORDINARY)
    usual = ordinary.record.seats[seat.slot].traffic if ordinary else None
    others = [other.slot for other in episode.record.seats if other is not seat]
    feeds = [*map(seat_frames, others), GLOBAL_FRAMES]
    # A seat that was slow to come back is owed only what was played after that.
    since = seen.left_at if seen.refusal else max(seen.left_at, seen.back_at or 0.0)
    went_on = max(sum(frame.sender == "game" and frame.at > since for frame in episode.frames(name)) for name in feeds)
    had_more_to_come = usual and usual.received - seen.frames_before >= _FRAMES_MISSED <= went_on
    if seen.refusal and seen.refusal.startswith("got HTTP") and had_more_to_come:
        message = f"A seat that lost its connection could not come back: it {seen.refusal}."
    elif not seen.refusal and seen.frames_after <= _FRAMES_OF_A_WELCOME and had_more_to_come:
        message = "A seat that connected again was let in, and then sent no more of the game."
    elif seen.refusal or seen.frames_after <= _FRAMES_OF_A_WELCOME:
        return Skip("The game was over too soon to show whether the seat could play on.")
    else:
        return Seen(f"Seat {seat.slot} came back, and the game went on sending to it.")
    return warn(message, episode=episode.name, slot=seat.slot, exhibits=[game_log(episode)])
