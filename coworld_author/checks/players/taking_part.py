"""Whether the players took part from start to finish."""

from collections import deque
from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.causes import seat_log, who
from coworld_author.checks.contract.lifecycle import absentees, is_fixture_play
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.checks.played import NO_RELAY, acted, episodes_of, in_each, is_ordinary, is_smoke, once_per_player
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.topics import is_dismissal, is_small_talk

# The last frames of a game cross on the wire, so one or two prove nothing.
_EXCHANGES = 3
_FRAMES_IN_FLIGHT = 8


def _shows_play(episode: Episode) -> bool:
    record = episode.record
    return is_ordinary(episode) and record.ending == "finished" and not (is_smoke(episode) or record.made_up_roster)


@check(
    "players.act",
    "Every player connects and acts",
    why="A game that acts for an idle seat still ends with scores, and the official check takes that for play.",
    fix="Connect to COWORLD_PLAYER_WS_URL as it is given, and answer the game's frames.",
    commands=("certify", "run"),
    needs=("ordinary",),
)
@in_each(runtime="platform-hosted")
@once_per_player
def act(case: Case, episode: Episode) -> Iterator[Outcome]:
    kept_waiting = episode.record.ending == "stalled" and is_fixture_play(episode)
    for seat in episode.record.seats if _shows_play(episode) else absentees(episode) if kept_waiting else ():
        if seat.traffic is None:
            yield Unchecked(NO_RELAY)
        elif seat.program and seat.program.crashed:
            continue
        elif seat.traffic.connected_at is None:
            refusal = seat.traffic.refused_with
            message = f"{who(seat)} {f'was refused with HTTP {refusal}' if refusal else 'never connected'}."
            log = seat_log(episode, seat.slot)
            yield fail(
                message, episode=episode.name, slot=seat.slot, exhibits=[log], official_refuses=is_smoke(episode)
            )
        elif acted(episode, seat) or (case.command != "run" and _acts_elsewhere(case, seat.slot, seat.player)):
            yield Seen()
        else:
            message = (
                f"{who(seat)} connected and never sent {'more than a greeting' if seat.traffic.sent else 'anything'}."
            )
            yield warn(message, episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])


def _acts_elsewhere(case: Case, slot: int, player: str) -> bool:
    """A seat may get no turn in one short game."""
    seats = ((item, seat) for item in episodes_of(case)[0] if _shows_play(item) for seat in item.record.seats)
    return any((seat.slot, seat.player) == (slot, player) and acted(item, seat) for item, seat in seats)


@check(
    "players.stay",
    "No player leaves while the others play on",
    why="A player that hangs up early, on a message that it did not expect, is scored for turns that it never took.",
    fix="Read until the game closes the socket, and pass over messages that the player does not know.",
    commands=("certify", "run"),
    needs=("ordinary",),
)
@in_each(runtime="platform-hosted")
@once_per_player
def stay(case: Case, episode: Episode) -> Iterator[Outcome]:
    for seat in episode.record.seats if _shows_play(episode) else ():
        traffic = seat.traffic
        if traffic is None:
            yield Unchecked(NO_RELAY)
        elif traffic.connected_at is None or (seat.program and seat.program.crashed):
            continue
        elif (
            traffic.closed_by == "seat"
            and _others_played_on(episode, traffic.closed_at or 0)
            and not _was_dismissed(episode, seat.slot)
        ):
            message = f"{who(seat)} left while other seats went on playing."
            yield warn(message, episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])
        else:
            yield Seen()


def _was_dismissed(episode: Episode, slot: int) -> bool:
    """A seat that the game has put out need not stay."""
    shown = (frame for frame in episode.frames(names.seat_frames(slot)) if frame.sender == "game")
    last = deque((frame for frame in shown if not is_small_talk(frame.data)), maxlen=_FRAMES_IN_FLIGHT)
    return any(is_dismissal(frame.data) for frame in last)


def _others_played_on(episode: Episode, since: float) -> bool:
    for seat in episode.record.seats:
        if seat.traffic and (seat.traffic.last_sent_at or 0) > since:
            senders = [frame.sender for frame in episode.frames(names.seat_frames(seat.slot)) if frame.at > since]
            if min(senders.count("game"), senders.count("seat")) >= _EXCHANGES:
                return True
    return False


@check(
    "players.files-first",
    "Seat files are finished before the results",
    why="The platform collects the seats' files when the results appear, and loses what comes later.",
    fix="Stop the players and close their files, then write the replay, and the results last.",
    commands=("certify", "run"),
    needs=("ordinary",),
)
@in_each(runtime="game-hosted")
def files_first(case: Case, episode: Episode) -> Iterator[Outcome]:
    files = episode.record.files
    if episode.record.ending != "finished":
        return
    results_at = files[names.RESULTS].appeared_at or 0
    seat_files = {name: file for name, file in files.items() if "policy_" in name or name == names.PLAYER_STATUS}
    if late := sorted(name for name, file in seat_files.items() if (file.incomplete_at or 0) > results_at):
        yield fail(f"{late[0]} was finished after the results.", episode=episode.name)
    elif seat_files:
        yield Seen()
