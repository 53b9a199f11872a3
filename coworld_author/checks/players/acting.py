"""Whether each seat's player connected, acted and stayed."""

from collections import deque
from collections.abc import Iterator

from coworld_author.analysis.causes import (
    exit_text,
    never_joined,
    player_remedy,
    seat_log,
    who,
)
from coworld_author.analysis.lost_turns import count_refusals, played_as_if_idle
from coworld_author.analysis.model_influence import was_advised
from coworld_author.analysis.topics import is_small_talk
from coworld_author.checks.players.exiting import CHECK_ITS_RUN
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import NO_RELAY, Blocked, Case, Outcome, Seen, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    SLOW_PLAYERS,
    EveryEpisode,
    acted,
    episodes_of,
    first_of,
    is_ordinary,
    is_smoke,
    once_per_player,
    was_wrongly_refused,
)
from coworld_author.judge.rules_errors import RULES_AT_FAULT, met_a_rules_error
from coworld_author.report.record import Exhibit

# The last frames of a game cross on the wire, so one or two prove nothing.
_EXCHANGES = 3
_FRAMES_IN_FLIGHT = 8
# A seat that only registers sends fewer messages than this.
_ENOUGH_ACTIONS = 3


def _shows_play(episode: Episode) -> bool:
    record = episode.record
    return (
        is_ordinary(episode) and record.ending == Ending.FINISHED and not (is_smoke(episode) or record.made_up_roster)
    )


@check(
    "players.act",
    "Every player connects and acts",
    why="A game that acts for an idle seat still ends with scores, and the official check takes that for play.",
    fix="Connect to COWORLD_PLAYER_WS_URL as it is given, and answer the game's frames.",
    commands=("certify", "run"),
    on=EveryEpisode(Kind.ORDINARY, beside=[Kind.SILENT], runtime="platform-hosted"),
    capabilities={Capability.RELAY},
    stops="play",
    compares=True,
)
@once_per_player
def act(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not episode.record.made_up_roster:
        # Only the relay shows who connected.
        yield from (_never_connected(episode, seat) for seat in never_joined(episode) if seat.traffic)
    for seat in episode.record.seats if _shows_play(episode) else ():
        if seat.traffic is None:
            yield NO_RELAY
        elif acted(case, episode, seat):
            yield _whether_actions_counted(case, episode, seat)
        elif seat.program and seat.program.crashed:
            continue
        elif was_wrongly_refused(case, seat):
            yield Blocked("contract.valid-token")
        elif seat.traffic.connected_at is None:
            yield _never_connected(episode, seat)
        elif case.command != "run" and _acts_elsewhere(case, seat.slot, seat.player):
            yield Seen()
        else:
            message = (
                f"{who(seat)} connected and never sent {'more than a greeting' if seat.traffic.sent else 'anything'}."
            )
            yield warn(message, episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])


def _never_connected(episode: Episode, seat: SeatRecord) -> Outcome:
    traffic, program = seat.traffic, seat.program
    assert traffic
    problem, remedy = "never connected", player_remedy(episode, seat)
    if traffic.reached and episode.record.missed_the_window:
        return SLOW_PLAYERS
    if traffic.refused_with:
        problem = f"was refused with HTTP {traffic.refused_with}"
        remedy = "The player must use COWORLD_PLAYER_WS_URL as it is given, and the game must accept that seat's token."
    elif traffic.reached:
        return Unchecked(f"{who(seat)} tried to connect when the game no longer answered; lengthen the fixture.")
    elif program and not program.stopped_by_us:
        problem = f"never connected, and {exit_text(program)}"
        remedy = remedy or CHECK_ITS_RUN
    log = seat_log(episode, seat.slot)
    return fail(f"{who(seat)} {problem}.", remedy, episode=episode.name, slot=seat.slot, exhibits=[log])


def _whether_actions_counted(case: Case, episode: Episode, seat: SeatRecord) -> Outcome:
    """The control is the episode with a silent seat: it shows what a seat gets for doing nothing."""
    idle = first_of(case, Kind.SILENT)
    refusals = count_refusals(episode, seat.slot, case.profile, idle)
    if refusals.actions < _ENOUGH_ACTIONS:
        return Seen()
    exhibits = []
    if refusals.first and refusals.refused >= max(_ENOUGH_ACTIONS, refusals.actions / 2):
        action, answer = refusals.first
        label = f"{refusals.refused} of {refusals.actions} messages; the first, and its answer"
        exhibits = [Exhibit(label=label, text=f"{action.preview()}\n{answer.preview()}")]
        message = f"The game answered the actions of player {seat.player} with refusals."
    elif idle and played_as_if_idle(episode, seat.slot, idle, case.profile):
        message = (
            f"The actions of player {seat.player} changed nothing: with seat {seat.slot} silent, the same seed gave "
            "the same frames, replay and results."
        )
    else:
        return Seen()
    if met_a_rules_error(case, episode):
        return RULES_AT_FAULT
    if was_advised(episode, seat.slot):
        return Unchecked(f"{message} The model's replies may explain that; give legal moves as `[[model.sample]]`.")
    remedy = "Compare what the player sends with what the game accepts, and mend the one that breaks the protocol."
    return warn(message, remedy, episode=episode.name, slot=seat.slot, exhibits=exhibits)


def _acts_elsewhere(case: Case, slot: int, player: str) -> bool:
    """A seat may get no turn in one short game."""
    seats = ((item, seat) for item in episodes_of(case)[0] if _shows_play(item) for seat in item.record.seats)
    return any((seat.slot, seat.player) == (slot, player) and acted(case, item, seat) for item, seat in seats)


@check(
    "players.stay",
    "No player leaves while the others play on",
    why="A player that hangs up early, on a message that it did not expect, is scored for turns that it never took.",
    fix="Read until the game closes the socket, and pass over messages that the player does not know.",
    commands=("certify", "run"),
    on=EveryEpisode(Kind.ORDINARY, runtime="platform-hosted"),
    capabilities={Capability.RELAY},
)
@once_per_player
def stay(case: Case, episode: Episode) -> Iterator[Outcome]:
    for seat in episode.record.seats if _shows_play(episode) else ():
        traffic = seat.traffic
        if traffic is None:
            yield NO_RELAY
        elif traffic.connected_at is None:
            continue
        elif (
            traffic.closed_by == "seat"
            and _others_played_on(episode, traffic.closed_at or 0)
            and not _was_dismissed(case, episode, seat.slot)
        ):
            if seat.program and seat.program.crashed:
                continue
            message = f"{who(seat)} left while other seats went on playing."
            yield warn(message, episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])
        else:
            yield Seen()


def _was_dismissed(case: Case, episode: Episode, slot: int) -> bool:
    """A seat that the game has put out need not stay."""
    shown = (frame for frame in episode.frames(names.seat_frames(slot)) if frame.sender == "game")
    last = deque((frame for frame in shown if not is_small_talk(frame.data, case.profile)), maxlen=_FRAMES_IN_FLIGHT)
    return any(case.profile.dismissal_phrases.pattern.search(frame.data.decode(errors="replace")) for frame in last)


def _others_played_on(episode: Episode, since: float) -> bool:
    for seat in episode.record.seats:
        if seat.traffic and (seat.traffic.last_sent_at or 0) > since:
            senders = [frame.sender for frame in episode.frames(names.seat_frames(seat.slot)) if frame.at > since]
            if min(senders.count("game"), senders.count("seat")) >= _EXCHANGES:
                return True
    return False
