"""Whether every seat's player ran and took part, and what it left."""

import zipfile
from collections import deque
from collections.abc import Iterator

from coworld_author.analysis.causes import SeatStatus, exit_text, read_player_status, seat_log, size_text, who
from coworld_author.analysis.logs import find_crashes
from coworld_author.analysis.topics import is_small_talk
from coworld_author.checks.contract.lifecycle import absentees, is_fixture_play
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import ARTIFACT_LIMIT, Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.terms import Capability, Ending, Kind
from coworld_author.judge.declaration import NO_RELAY, Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import (
    PLAYING,
    EveryEpisode,
    acted,
    did_not_finish,
    episodes_of,
    is_ordinary,
    is_smoke,
    once_per_player,
)

MISSING_LOG_MARKER = b"No player log was written by the game-hosted runtime."
# SIGKILL and SIGTERM, as a parent and as a shell report them: how a game may end its players.
ENDED_BY_THE_GAME = (-9, -15, 137, 143)
# The last frames of a game cross on the wire, so one or two prove nothing.
_EXCHANGES = 3
_FRAMES_IN_FLIGHT = 8


@check(
    "players.exit",
    "Every player runs and exits with status 0",
    why="A player that crashes, or outlives its game by 30 s, fails certification and is blamed in a league.",
    fix="Mend the player where its log points. It should exit with status 0 when the game closes its socket.",
    commands=PLAYING,
    on=EveryEpisode(Kind.SMOKE, Kind.ORDINARY),
    step="smoke-episode",
    stops="play",
)
@once_per_player
def exits(case: Case, episode: Episode) -> Iterator[Outcome]:
    if not is_ordinary(episode) or episode.record.ending not in (Ending.FINISHED, Ending.PLAYER_CRASHED):
        return
    if episode.record.made_up_roster and episode.record.ending != Ending.FINISHED:
        return
    statuses = read_player_status(episode).seats
    for seat in episode.record.seats:
        if case.game_hosted:
            yield from _in_game_exit(episode, seat, statuses.get(seat.slot))
        else:
            yield from _exit(episode, seat)


def _exit(episode: Episode, seat: SeatRecord) -> Iterator[Outcome]:
    program, gate = seat.program, episode.record.probes.get(f"startup-{seat.slot}")
    if program is None or program.out_of_memory:
        return
    if program.crashed:
        after = (
            episode.record.ending == Ending.FINISHED and (program.exited_at or 0) > (episode.record.ended_at or 0) - 1
        )
        problem = exit_text(program) + (" as the game ended" if after else "")
    elif gate and not gate.ok:
        problem = f"never passed its startup gate, which {gate.detail}"
    elif episode.record.ending == Ending.FINISHED and program.stopped_by_us:
        problem = "was still running long after the episode had ended"
    else:
        yield Seen() if episode.record.ending == Ending.FINISHED else did_not_finish(episode)
        return
    log = seat_log(episode, seat.slot)
    confined = not is_smoke(episode) and Kind.ORDINARY in episode.record.kinds and "not permitted" in log.text
    yield fail(
        f"{who(seat)} {problem}.",
        "Hosted players have no Linux capabilities and cannot gain privileges; do without them." if confined else "",
        episode=episode.name,
        slot=seat.slot,
        exhibits=[log],
        official_refuses=is_smoke(episode),
    )


def _in_game_exit(episode: Episode, seat: SeatRecord, status: SeatStatus | None) -> Iterator[Outcome]:
    if status is None or status.state == "unavailable":
        crashes = find_crashes(episode.log(names.seat_log(seat.slot)))
        if not (crashes and crashes[-1].is_last_word):
            yield Unchecked("The game does not say how its players ended; write player_status.json to show it.")
            return
        problem = "ended its log with a crash"
    elif status.state == "not_started":
        problem = "was never started"
    elif status.state == "exited" and status.exit_code not in (0, None, *ENDED_BY_THE_GAME):
        problem = f"exited with status {status.exit_code}"
    else:
        yield Seen()
        return
    yield fail(f"{who(seat)} {problem}.", episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])


@check(
    "players.logs",
    "The game writes a log for every seat",
    why="A game-hosted player's log is its owner's only view of it, and the official proof that it ran.",
    fix="Create each seat's log_uri, send the player's output there, and finish it before the results.",
    commands=PLAYING,
    on=EveryEpisode(Kind.SMOKE, runtime="game-hosted"),
    step="players-run",
)
def logs(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    seats = episode.record.seats
    heads = {seat.slot: episode.head(names.seat_log(seat.slot), 100) for seat in seats}
    lacking = [
        slot
        for slot, head in heads.items()
        if episode.size(names.seat_log(slot)) is None or head.startswith(MISSING_LOG_MARKER)
    ]
    if lacking:
        message = f"The game wrote no log for seat {', '.join(map(str, lacking))}."
        yield fail(message, episode=episode.name, slot=lacking[0], official_refuses=is_smoke(episode))
    elif is_ordinary(episode) and not any(head.strip() for head in heads.values()):
        yield warn("Every seat's log is empty, so nothing shows that the players ran.", episode=episode.name)
    else:
        yield Seen()


@check(
    "players.status",
    "player_status.json has the platform's shape",
    why="The platform silently discards a status file that is invalid or past 1 MiB.",
    fix='Write {"schema_version": "1", "players": [{"slot", "state", "exit_code", "reason", "finished_at"}]}.',
    commands=PLAYING,
    on=EveryEpisode(Kind.SMOKE, runtime="game-hosted"),
)
def status(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED:
        return
    if names.PLAYER_STATUS not in episode.record.files:
        yield Skip("The game writes no player status, which is optional.")
    elif fault := read_player_status(episode).fault:
        yield fail(f"{names.PLAYER_STATUS} {fault}.", episode=episode.name)
    else:
        yield Seen()


@check(
    "players.artifact",
    "Player artifacts are zips within the limit",
    why="The platform keeps one zip of at most 200 MiB per seat, and drops anything else without failing the episode.",
    fix="Write one complete zip: to the file:// URL locally, and with an HTTP PUT when hosted.",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE),
)
def artifact(case: Case, episode: Episode) -> Iterator[Outcome]:
    if episode.record.ending != Ending.FINISHED or not is_ordinary(episode):
        return
    yield Skip("No player left an artifact.")
    for seat in episode.record.seats:
        name = names.seat_artifact(seat.slot)
        file = episode.record.files.get(name)
        if file is None or not (file.size or file.problem):
            if _left_one_as_a_file(case, episode, seat):
                message = f"Player {seat.player} writes its artifact to a file:// URL, but not to an HTTP one."
                yield warn(message, episode=episode.name, slot=seat.slot)
        elif file.size > ARTIFACT_LIMIT:
            message = f"The artifact of player {seat.player} is {size_text(file.size)}, past the limit of 200 MiB."
            yield fail(message, episode=episode.name, slot=seat.slot)
        elif file.problem or not zipfile.is_zipfile(episode.folder / name):
            message = f"The artifact of player {seat.player} is {file.problem or 'not a whole zip'}."
            yield warn(message, episode=episode.name, slot=seat.slot)
        else:
            yield Seen()


def _left_one_as_a_file(case: Case, episode: Episode, seat: SeatRecord) -> bool:
    """Whether this seat left an artifact in the smoke episode, and none when given a hosted URL for it."""
    if not (case.evidence and seat.traffic and Kind.ORDINARY in episode.record.kinds):
        return False
    return any(is_smoke(other) and other.size(names.seat_artifact(seat.slot)) for other in case.evidence.episodes)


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
    on=EveryEpisode(Kind.ORDINARY, runtime="platform-hosted"),
    capabilities={Capability.RELAY},
    stops="play",
)
@once_per_player
def act(case: Case, episode: Episode) -> Iterator[Outcome]:
    kept_waiting = episode.record.ending == Ending.STALLED and is_fixture_play(episode)
    for seat in episode.record.seats if _shows_play(episode) else absentees(episode) if kept_waiting else ():
        if seat.traffic is None:
            yield NO_RELAY
        elif seat.program and seat.program.crashed:
            continue
        elif seat.traffic.connected_at is None:
            refusal = seat.traffic.refused_with
            message = f"{who(seat)} {f'was refused with HTTP {refusal}' if refusal else 'never connected'}."
            log = seat_log(episode, seat.slot)
            yield fail(
                message, episode=episode.name, slot=seat.slot, exhibits=[log], official_refuses=is_smoke(episode)
            )
        elif acted(case, episode, seat) or (case.command != "run" and _acts_elsewhere(case, seat.slot, seat.player)):
            yield Seen()
        else:
            message = (
                f"{who(seat)} connected and never sent {'more than a greeting' if seat.traffic.sent else 'anything'}."
            )
            yield warn(message, episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])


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
        elif traffic.connected_at is None or (seat.program and seat.program.crashed):
            continue
        elif (
            traffic.closed_by == "seat"
            and _others_played_on(episode, traffic.closed_at or 0)
            and not _was_dismissed(case, episode, seat.slot)
        ):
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


@check(
    "players.files-first",
    "Seat files are finished before the results",
    why="The platform collects the seats' files when the results appear, and loses what comes later.",
    fix="Stop the players and close their files, then write the replay, and the results last.",
    commands=("certify", "run"),
    on=EveryEpisode(Kind.ORDINARY, runtime="game-hosted"),
)
def files_first(case: Case, episode: Episode) -> Iterator[Outcome]:
    files = episode.record.files
    if episode.record.ending != Ending.FINISHED:
        return
    results_at = files[names.RESULTS].appeared_at or 0
    seat_files = {name: file for name, file in files.items() if "policy_" in name or name == names.PLAYER_STATUS}
    if late := sorted(name for name, file in seat_files.items() if (file.incomplete_at or 0) > results_at):
        yield fail(f"{late[0]} was finished after the results.", episode=episode.name)
    elif seat_files:
        yield Seen()
