"""The game's scratch folder: what we put in it, what appears in it, and what we copy out and search."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import stat
import tempfile
from pathlib import Path

from coworld_author.evidence import episode as names
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.episode_record import FileRecord, Probe, Surface
from coworld_author.evidence.optional_files import EVENTS, MEMORY_INPUT, MEMORY_OUTPUT, memory_input, upload_probe
from coworld_author.evidence.recorders import Watched, Watchlist
from coworld_author.evidence.unpacking import unpacked_chunks
from coworld_author.harness.live import LiveEpisode
from coworld_author.manifest.package_files import pack_player
from coworld_author.runtimes.interface import Program, SharedFolder

_SEATS = "player_seats.json"
_TRAJECTORY = "trajectory.jsonl"
_FIRST_SEATS_SCHEMA = "coworld-player-seats/1"
_DISTINCTIVE_LENGTH = 24
_LINES_PER_SEAT = 6


class Workspace:
    def __init__(self, live: LiveEpisode) -> None:
        self._live, self._files = live, live.record.files
        self.shared = live.runtime.shared_folder("/coworld")
        self._watched = [names.RESULTS, names.REPLAY, names.FAILURE]
        self._seat_logs: dict[str, int] = {}
        self._extras = [EVENTS, _TRAJECTORY]
        self._last_look = 0.0
        self.last_change = 0.0
        self.env = {
            "COGAME_CONFIG_URI": self.shared.uri(names.CONFIG),
            "COGAME_RESULTS_URI": self.shared.uri(names.RESULTS),
            "COGAME_SAVE_REPLAY_URI": self.shared.uri(names.REPLAY),
            "COGAME_PLAYER_FAILURE_URI": self.shared.uri(names.FAILURE),
            "COGAME_SAVE_TRAJECTORY_URI": self.shared.uri(_TRAJECTORY),
        }
        # The official local runner sets neither the events' variable nor the memory's.
        if not live.scenario.rules.official:
            self.env["COGAME_EVENTS_URI"] = self.shared.uri(EVENTS)
        self._folder("logs", 0o777)
        config = json.dumps({**live.scenario.config, "tokens": live.tokens}, indent=2).encode()
        self._put(names.CONFIG, config)
        (live.folder / names.CONFIG).write_bytes(live.watchlist.redact(config))
        if not live.context.manifest.game_hosted:
            self._put_memory([_image_digest(seat.player.image or "") for seat in live.scenario.seats])

    def _folder(self, name: str, mode: int) -> None:
        (self.shared.host / name).mkdir()
        (self.shared.host / name).chmod(mode)

    def _put(self, name: str, data: bytes) -> None:
        (self.shared.host / name).write_bytes(data)
        (self.shared.host / name).chmod(0o644)

    def _put_memory(self, policies: list[str]) -> None:
        live = self._live
        if live.scenario.rules.official or not live.context.manifest.game.memory:
            return
        self._put(MEMORY_INPUT, memory_input(policies))
        shutil.copyfile(self.shared.host / MEMORY_INPUT, live.folder / MEMORY_INPUT)
        self._watched.append(MEMORY_OUTPUT)
        self.env["COGAME_MEMORY_INPUT_URI"] = self.shared.uri(MEMORY_INPUT)
        self.env["COGAME_MEMORY_OUTPUT_URI"] = self.shared.uri(MEMORY_OUTPUT)

    def put_player_files(self) -> None:
        schema = self._live.context.manifest.game.runnable.env.get("COGAME_PLAYER_SEATS_SCHEMA", _FIRST_SEATS_SCHEMA)
        self._folder("players", 0o755)
        entries = []
        for slot, seat in enumerate(self._live.scenario.seats):
            self._folder(f"players/{slot}", 0o755)
            file = f"players/{slot}/file"
            digest, size = self._put_player(file, seat.file, self._live.seats[slot].file)
            outputs = {"log_uri": names.seat_log(slot), "artifact_uri": names.seat_artifact(slot)}
            if schema != _FIRST_SEATS_SCHEMA:
                outputs["annotations_uri"] = f"policy_annotations_{slot}.jsonl"
            self._watched += outputs.values()
            self._seat_logs[names.seat_log(slot)] = slot
            uris = {key: self.shared.uri(name) for key, name in outputs.items()}
            entries.append(
                {"slot": slot, "file_uri": self.shared.uri(file), "content_hash": digest, "size_bytes": size, **uris}
            )
        self._watched.append(names.PLAYER_STATUS)
        document = {"schema": schema, "seats": entries, "player_status_uri": self.shared.uri(names.PLAYER_STATUS)}
        self._put(_SEATS, json.dumps(document, indent=2).encode())
        shutil.copyfile(self.shared.host / _SEATS, self._live.folder / _SEATS)
        self.env["COGAME_PLAYER_SEATS_URI"] = self.shared.uri(_SEATS)
        self._put_memory([str(entry["content_hash"]) for entry in entries])

    def _put_player(self, name: str, file: Path | None, replacement: bytes | None) -> tuple[str, int]:
        """Return the staged file's digest and size. One that needs no packing is never held in memory."""
        assert file
        path = self.shared.host / name
        if replacement is not None:
            self._put(name, replacement)
        elif file.is_file():
            shutil.copyfile(file, path).chmod(0o644)
        else:
            self._put(name, pack_player(file))
        with path.open("rb") as staged:
            return f"sha256:{hashlib.file_digest(staged, 'sha256').hexdigest()}", path.stat().st_size

    def look(self) -> None:
        """Note which files have appeared or changed size since the last look."""
        before = self._live.now()
        for name in self._watched:
            try:
                size = os.lstat(self.shared.host / name).st_size
            except OSError:
                continue
            record = self._files.get(name)
            if record is not None and record.size == size:
                continue
            if record is None:
                record = self._files[name] = FileRecord(appeared_at=self._live.now())
            record.size, record.incomplete_at = size, self._last_look
            self.last_change = self._live.now()
        self._last_look = before

    def has(self, name: str) -> bool:
        return name in self._files

    @property
    def complete(self) -> bool:
        return self.has(names.RESULTS) and self.has(names.REPLAY)

    def looks_finished(self) -> bool:
        """Whether every seat's file is there, and both artifacts are JSON that has been closed."""
        status = [names.PLAYER_STATUS] if self._seat_logs else []
        closed = all(self._ends(name) == b"{}" for name in (names.RESULTS, names.REPLAY))
        return closed and all(map(self.has, (*self._seat_logs, *status)))

    def looks_half_written(self) -> bool:
        """Whether an artifact is still empty, or a JSON one has not been closed."""
        found = (self._ends(name) for name in (names.RESULTS, names.REPLAY, names.FAILURE))
        return any(ends == b"" or (ends.startswith(b"{") and ends != b"{}") for ends in found if ends is not None)

    def _ends(self, name: str) -> bytes | None:
        """A file's first byte, and its last that is not a space."""
        with contextlib.suppress(OSError), os.fdopen(_open_regular(self.shared.host, name), "rb") as stream:
            first = stream.read(1)
            stream.seek(max(0, self._files[name].size - 8) if name in self._files else 0)
            return first + stream.read(64).rstrip()[-1:]
        return None

    def collect(self, program: Program | None) -> None:
        """Copy the game's files into the evidence. Blocks."""
        self.look()
        live = self._live
        for slot, status in live.services.refusals.items() if live.services else ():
            live.record.probes[upload_probe(slot)] = Probe(ok=False, detail=f"answered {status}", status=status)
        for name in (*self._watched, *self._extras):
            if name not in self._seat_logs:
                collect_file(self.shared, name, program, self._live.folder / name, self._files)
                continue
            with tempfile.TemporaryDirectory(dir=self.shared.host.parent) as spool:
                whole = Path(spool, "log")
                if collect_file(self.shared, name, program, whole, self._files):
                    recorder = self._live.log(name, "seat-log", self._seat_logs[name])
                    with whole.open("rb") as stream:
                        while chunk := stream.read(1 << 16):
                            recorder.write(chunk)
                    recorder.close()


def _image_digest(image: str) -> str:
    """The platform knows a container policy by its image's digest. Here a hash of its name stands in."""
    return f"sha256:{hashlib.sha256(image.encode()).hexdigest()}"


def collect_file(
    shared: SharedFolder, name: str, program: Program | None, target: Path, files: dict[str, FileRecord]
) -> bool:
    """Copy one regular file. A link is never followed: it could name any file on this machine."""
    if not os.path.lexists(shared.host / name):
        return False
    record = files.setdefault(name, FileRecord())
    try:
        descriptor = _open_regular(shared.host, name)
    except PermissionError:
        if program is None:
            raise
        program.copy_out(name, target)
    except OSError as error:
        record.problem = error.strerror
        return False
    else:
        with os.fdopen(descriptor, "rb") as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    record.size = target.stat().st_size
    return True


def _open_regular(root: Path, name: str) -> int:
    path = root / name
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode) or path.parent.is_symlink():
        raise OSError(errno.EINVAL, "a symbolic link")
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "a folder" if stat.S_ISDIR(mode) else "a pipe, socket or device")
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def scan_artifacts(live: LiveEpisode) -> None:
    watchlist, record, episode = live.watchlist, live.record, Episode(live.folder, live.record)
    if live.context.manifest.game_hosted:
        private = Watchlist()
        for seat in record.seats:
            for line in _distinctive_lines(episode.log(names.seat_log(seat.slot))):
                private.add(Watched("seat-output", f"seat {seat.slot}'s output", line, seat.slot))
        for name in (names.GAME_STDOUT, names.GAME_STDERR):
            private.scan(episode.log(name).encode(), "game-log")
        for frame in episode.frames(names.GLOBAL_FRAMES):
            private.scan(frame.data, "global", at=frame.at)
        _scan_files(private, episode)
        record.sightings += private.sightings
        record.watched += private.kinds
    _scan_files(watchlist, episode)
    record.sightings += watchlist.sightings
    record.watched += watchlist.kinds


def _scan_files(watchlist: Watchlist, episode: Episode) -> None:
    artifacts: dict[str, Surface] = {names.RESULTS: "results", names.REPLAY: "replay"}
    for name, surface in artifacts.items():
        if episode.size(name):
            watchlist.scan_stream(unpacked_chunks(episode.folder / name), surface)


def _distinctive_lines(log: str) -> list[bytes]:
    lines = list(dict.fromkeys(line.strip() for line in log.splitlines()))
    long_enough = [line.encode()[:200] for line in lines if len(line) >= _DISTINCTIVE_LENGTH and len(set(line)) > 8]
    return long_enough[:: max(1, len(long_enough) // _LINES_PER_SEAT)][:_LINES_PER_SEAT]
