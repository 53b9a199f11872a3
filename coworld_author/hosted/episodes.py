"""Downloads one hosted episode into the folder format of local ones."""

import hashlib
import json
import re
import time
from pathlib import Path

from pydantic import ValidationError

from coworld_author.evidence import episode as names
from coworld_author.evidence import hosted_record
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import EpisodeRecord, FileRecord, SeatRecord, Sighting
from coworld_author.evidence.hosted_shapes import OwnedSeat, Row, RowTimes
from coworld_author.evidence.output import OutputFolder, write_atomically, write_record
from coworld_author.evidence.terms import Ending, Role
from coworld_author.hosted.client import Client, route
from coworld_author.hosted.logs import masked, placeholder_in, seat_log_text, split_game_log

LOG_LIMIT = 32 * 2**20
REPLAY_LIMIT = 2**30
GAME_FILES = (names.RESULTS, names.REPLAY, names.GAME_STDOUT)
_SMALL_LIMIT = 2**20
_LATE_SECONDS = 15 * 60

_NOT_SEALED = hosted_record.Gap(kind="pending", detail="the platform is still collecting it")
_LATE = hosted_record.Gap(kind="pending", detail="the platform does not have it yet")


def episode_name(episode_id: str) -> str:
    """The platform's id, unless that would be no safe name for a folder."""
    if re.fullmatch(r"ereq_[a-z0-9_-]{1,64}", episode_id):
        return episode_id
    return f"episode-{hashlib.sha256(episode_id.encode()).hexdigest()[:16]}"


def already_here(output: OutputFolder, row: Row, reply: hosted_record.Reply) -> Episode | None:
    """The episode as an earlier run left it, if asking again could add nothing. A damaged one is removed."""
    name = episode_name(row.id)
    try:
        episode = Episode(output.episode_folder(name))
        side = hosted_record.hosted_side(episode)
        whole = all(episode.size(path) == file.size for path, file in episode.record.files.items())
        whole = whole and hosted_record.row_of(episode).status == row.status
    except FileNotFoundError:
        return None
    except ValidationError:
        whole = False
    if not whole:
        output.discard_episode(name)
        return None
    side.row = reply  # The replay's address may have been renewed.
    side.just_ended = _just_ended(reply)
    # Another login may be allowed more, and what was absent may have come since.
    lacks = any(gap.kind != "placeholder" and not _may_be_absent(path, gap, row) for path, gap in side.gaps.items())
    return None if lacks or not side.sealed else episode


def _just_ended(row: hosted_record.Reply) -> bool:
    times = row.read(RowTimes)
    ended = times.completed_at if isinstance(times, RowTimes) else None
    return ended is not None and time.time() - ended.timestamp() < _LATE_SECONDS


def _may_be_absent(name: str, gap: hosted_record.Gap, row: Row) -> bool:
    return gap.kind == "absent" and (name == names.PLAYER_STATUS or row.status != "completed")


def public_replay_url(replay_url: str | None) -> str | None:
    if replay_url and replay_url.startswith("s3://"):
        bucket, _, key = replay_url.removeprefix("s3://").partition("/")
        return f"https://{bucket}.s3.amazonaws.com/{key}" if re.fullmatch(r"[a-z0-9.-]+", bucket) else None
    return replay_url if replay_url and replay_url.startswith(("http://", "https://")) else None


class Download:
    """Each file appears whole, so one that an earlier run left is kept. `episode.json` is written last."""

    def __init__(
        self, client: Client, output: OutputFolder, row: Row, reply: hosted_record.Reply, *, sealed: bool
    ) -> None:
        name = episode_name(row.id)
        self._client, self._row = client, row
        self._folder = output.episode_folder(name)
        self._side = hosted_record.HostedEpisode(row=reply, sealed=sealed, just_ended=_just_ended(reply))
        self._record = EpisodeRecord(
            name=name,
            origin="hosted",
            ending=Ending.FINISHED if row.status == "completed" else Ending.FAILED_HOSTED,
            detail=row.error or row.error_type or ("" if row.status == "completed" else row.status),
            seats=_seats(row),
            watched=["secret"],
        )
        if isinstance(times := reply.read(RowTimes), RowTimes):
            self._record.began = (times.running_at or times.created_at).timestamp()
            if times.running_at and times.completed_at:
                self._record.seconds = max(0.0, (times.completed_at - times.running_at).total_seconds())

    async def run(self) -> Episode:
        (self._folder / "logs").mkdir(exist_ok=True)
        if self._row.status == "completed":
            await self._file(names.RESULTS, self._url("artifacts", "results"), names.MAX_RESULTS_BYTES)
            await self._replay()
        elif (error := await self._log(hosted_record.ERROR_INFO, self._url("artifacts", "error-info"))) is not None:
            write_atomically(self._folder / hosted_record.ERROR_INFO, masked(error)[0].encode())
        await self._file(names.PLAYER_STATUS, self._url("artifacts", "player-status"), _SMALL_LIMIT)
        if (log := await self._log(names.GAME_STDOUT, self._url("artifacts", "logs"))) is not None:
            for name, text in split_game_log(log).items():
                self._keep_log(name, text, None)
        await self._owned_seats()
        if self._row.status == "completed":
            self._note_late_files()
        if self._row.game_config is not None:
            write_atomically(self._folder / names.CONFIG, json.dumps(self._row.game_config, indent=2).encode())
        write_record(self._folder / hosted_record.HOSTED_EPISODE, self._side)
        write_record(self._folder / names.RECORD, self._record)
        return Episode(self._folder, self._record)

    def _note_late_files(self) -> None:
        gaps = self._side.gaps
        absent = {name for name in GAME_FILES if name in gaps and gaps[name].kind == "absent"}
        # An episode cannot complete without results. If neither they nor the replay are there, nothing has come yet.
        if self._side.just_ended or absent >= {names.RESULTS, names.REPLAY}:
            gaps.update(dict.fromkeys(absent, _LATE))

    def _url(self, *segments: str | int) -> str:
        return self._client.url(route("v2", "episode-requests", self._row.id, *segments))

    async def _fetch(self, name: str, url: str, target: Path, limit: int) -> bool:
        self._side.gaps.pop(name, None)
        if gap := await self._client.download(url, target, limit):
            self._side.gaps[name] = _NOT_SEALED if gap.kind == "absent" and not self._side.sealed else gap
        return gap is None

    async def _file(self, name: str, url: str, limit: int) -> None:
        if (self._folder / name).is_file() or await self._fetch(name, url, self._folder / name, limit):
            self._record.files[name] = FileRecord(size=(self._folder / name).stat().st_size)

    async def _replay(self) -> None:
        # The stored artifact is as the game wrote it; the public copy may have been compressed.
        await self._file(names.REPLAY, self._url("artifacts", "replay"), REPLAY_LIMIT)
        gap, public = self._side.gaps.get(names.REPLAY), public_replay_url(self._row.replay_url)
        if gap and gap.kind != "unreadable" and public:
            await self._file(names.REPLAY, public, REPLAY_LIMIT)
            if names.REPLAY in self._side.gaps and gap.kind != "absent":
                self._side.gaps[names.REPLAY] = gap

    async def _log(self, name: str, url: str) -> str | None:
        raw = self._folder / "logs/.raw.partial"
        try:
            return raw.read_bytes().decode(errors="replace") if await self._fetch(name, url, raw, LOG_LIMIT) else None
        finally:
            raw.unlink(missing_ok=True)

    def _keep_log(self, name: str, text: str, slot: int | None) -> None:
        text, secrets = masked(text)
        if notice := placeholder_in(text):
            gap = hosted_record.Gap(kind="placeholder", detail=f"the platform sent a notice instead ({notice})")
            self._side.gaps[name] = gap if self._side.sealed else _NOT_SEALED
            return
        write_atomically(self._folder / name, text.encode())
        if slot is not None or name == names.GAME_STDOUT:
            surface = "game-log" if slot is None else "seat-log"
            self._record.sightings += [
                Sighting(value="secret", label=kind, surface=surface, viewer=slot, excerpt=line)
                for kind, line in secrets.items()
            ]

    async def _owned_seats(self) -> None:
        listing = await self._client.get_all(route("v2", "episode-requests", self._row.id, "policy-artifacts"))
        if isinstance(owned := listing.read(list[OwnedSeat]), hosted_record.Gap):
            self._side.gaps[hosted_record.OWNED_SEATS] = owned
            return
        if not owned and not self._side.sealed:
            self._side.gaps[hosted_record.OWNED_SEATS] = _NOT_SEALED
        by_slot = {seat.position: seat for seat in owned if 0 <= seat.position < len(self._record.seats)}
        for slot, seat in by_slot.items():
            self._side.owned.append(slot)
            name = names.seat_log(slot)
            if not seat.has_log:
                absent = hosted_record.Gap(kind="absent", detail="the platform kept none")
                self._side.gaps[name] = absent if self._side.sealed else _NOT_SEALED
            elif (log := await self._log(name, self._url(seat.policy_version_id, "policy-logs", slot))) is not None:
                self._keep_log(name, seat_log_text(log), slot)
            if seat.has_artifact:
                url = self._url(seat.policy_version_id, "policy-artifact", slot)
                await self._file(names.seat_artifact(slot), url, names.ARTIFACT_LIMIT)


def _seats(row: Row) -> list[SeatRecord]:
    seated = {participant.position: participant for participant in row.participants}
    count = max(max(seated, default=-1) + 1, len(row.policy_version_ids))
    seats = [SeatRecord(slot=slot, player="unknown") for slot in range(count)]
    for slot, participant in seated.items():
        seats[slot].player, seats[slot].name = participant.label, participant.player_name or participant.name
        if participant.kind == "human":
            seats[slot].role = Role.PERSON
    return seats
