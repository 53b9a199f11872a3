"""Who can take a seat."""

from collections.abc import Iterator

from coworld_author.analysis.causes import game_log
from coworld_author.analysis.noise import Mask
from coworld_author.evidence.episode import Episode, seat_frames
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Blocked, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Episodes, first_of
from coworld_author.report.record import Exhibit

_FIX = "Accept a player only if its slot is in range and its token equals tokens[slot]."


def _door(episode: Episode, name: str) -> Outcome | None:
    """None when the game let the visitor in."""
    probes = episode.record.probes
    if (intruder := probes.get("bad-token")) and intruder.ok is False:
        return Blocked("contract.bad-token")
    if name not in probes or probes[name].ok is None:
        return Unchecked("The game did not answer on /player.")
    return Seen() if probes[name].ok else None


def _ignores_the_slot(case: Case, episode: Episode) -> bool:
    """A game that seats by token alone lets a visitor in with any slot, and gives nobody another's seat."""
    probes = episode.record.probes
    ordinary = first_of(case, Kind.ORDINARY)
    any_slot = all(probes[name].ok is False for name in ("crossed-token", "slot-out-of-range") if name in probes)
    if ordinary is None or "crossed-token" not in probes or probes["crossed-token"].ok is not False:
        return any_slot
    mask = Mask(ordinary.record)
    own, other = (
        next((mask(frame.data) for frame in ordinary.frames(seat_frames(slot)) if frame.sender == "game"), b"")
        for slot in (0, 1)
    )
    shown = mask(probes["crossed-token"].detail.encode())
    is_own, is_others = own.startswith(shown), other.startswith(shown)
    return any_slot if is_own == is_others else is_own


def _seats_by_token(case: Case, episode: Episode) -> bool:
    return _door(episode, "slot-out-of-range") is None and _ignores_the_slot(case, episode)


@check(
    "privacy.seat-token",
    "A seat's token does not open another seat",
    why="Every entrant holds one valid token, and can change the slot in its URL.",
    fix=_FIX,
    on=Episodes(Kind.DOORS, beside=[Kind.ORDINARY], runtime="platform-hosted"),
)
def seat_token(case: Case, episode: Episode) -> Iterator[Outcome]:
    if len(episode.record.seats) < 2:
        yield Skip("The fixture has one seat.")
    elif outcome := _door(episode, "crossed-token"):
        yield outcome
    elif _ignores_the_slot(case, episode):
        message = "/player takes a valid token with any slot. That is safe only if the token alone picks the seat."
        yield warn(message, episode=episode.name)
    else:
        shown = Exhibit(label="It was sent", text=episode.record.probes["crossed-token"].detail[:400])
        yield fail("Seat 0's token was accepted for seat 1.", episode=episode.name, slot=1, exhibits=[shown])


@check(
    "privacy.slot-range",
    "A slot out of range is refused",
    why="An index that wraps round, or is never checked, gives an entrant a second seat or crashes the game.",
    fix=_FIX,
    on=Episodes(Kind.DOORS, runtime="platform-hosted"),
)
def slot_range(case: Case, episode: Episode) -> Iterator[Outcome]:
    seats = len(episode.record.seats)
    negative = episode.record.probes.get("negative-slot")
    if episode.record.game.crashed and "slot-out-of-range" in episode.record.probes:
        message = "The game crashed when a valid token came with a wrong slot."
        yield fail(message, episode=episode.name, exhibits=[game_log(episode)])
    elif negative and _door(episode, "negative-slot") is None and not _seats_by_token(case, episode):
        yield fail("/player accepted slot -1 with the last seat's token.", episode=episode.name)
    elif outcome := _door(episode, "slot-out-of-range"):
        yield outcome
    elif not _ignores_the_slot(case, episode):
        yield fail(f"/player accepted slot {seats} in a game of {seats} seats.", episode=episode.name)
    elif seats > 1:
        yield Blocked("privacy.seat-token")
    else:
        yield warn("/player takes the one valid token with any slot.", episode=episode.name)
