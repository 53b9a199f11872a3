"""The logs, statuses and artifacts that seats leave."""

import zipfile
from collections.abc import Iterator

from coworld_author.analysis.causes import (
    read_player_status,
    seat_log,
    size_text,
)
from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import ARTIFACT_LIMIT, Episode
from coworld_author.evidence.episode_record import SeatRecord
from coworld_author.evidence.optional_files import upload_probe
from coworld_author.evidence.terms import Ending, Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, check, fail, warn
from coworld_author.judge.played import (
    PLAYING,
    EveryEpisode,
    is_ordinary,
    is_smoke,
    once_per_player,
)

MISSING_LOG_MARKER = b"No player log was written by the game-hosted runtime."
_REFUSED_UPLOADS = {
    411: ("had no Content-Length", "Send the zip whole, with a Content-Length: the platform refuses a chunked upload."),
    413: ("was past the limit of 200 MiB", "Upload less."),
    501: ("was a POST", "Upload the zip with PUT."),
}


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
    fix="Write one complete zip: to the file:// URL locally, and hosted by an HTTP PUT with a Content-Length.",
    commands=(*PLAYING, "verify"),
    on=EveryEpisode(Kind.SMOKE, beside=[Kind.ORDINARY]),
)
@once_per_player
def artifact(case: Case, episode: Episode) -> Iterator[Outcome]:
    refused = [seat for seat in episode.record.seats if upload_probe(seat.slot) in episode.record.probes]
    yield from (_refused_upload(episode, seat) for seat in refused)
    if refused or episode.record.ending != Ending.FINISHED or not is_ordinary(episode):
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


def _refused_upload(episode: Episode, seat: SeatRecord) -> Outcome:
    status = episode.record.probes[upload_probe(seat.slot)].status
    fault, remedy = _REFUSED_UPLOADS.get(status or 0, ("was refused", ""))
    message = f"The artifact upload of player {seat.player} {fault}, and got HTTP {status} as it would when hosted."
    return fail(message, remedy, episode=episode.name, slot=seat.slot, exhibits=[seat_log(episode, seat.slot)])


def _left_one_as_a_file(case: Case, episode: Episode, seat: SeatRecord) -> bool:
    """Whether this seat left an artifact in the smoke episode, and none when given a hosted URL for it."""
    if not (seat.traffic and Kind.ORDINARY in episode.record.kinds):
        return False
    return any(is_smoke(other) and other.size(names.seat_artifact(seat.slot)) for other in case.episodes)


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
