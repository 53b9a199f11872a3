"""Writes an output folder without touching what others put in it."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from types import TracebackType
from typing import Self

from pydantic import BaseModel, ValidationError

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence import episode
from coworld_author.evidence.cache import cache_folder
from coworld_author.evidence.folder import EPISODES, MANIFEST_COPY, RUN_RECORD
from coworld_author.evidence.hosted_record import ERROR_INFO, HOSTED_EPISODE, PLATFORM_LOG, SIDECAR_LOG
from coworld_author.evidence.study import STUDY_RECORD, STUDY_ROWS

REPORT = "report.json"
TRANSCRIPT = "transcript.html"
PACKAGE = "package"
CHECKLIST = "hosted-checklist.md"
ORDERS = "hosted-requests"
RELEASE_RECORD = "release.json"
KEPT_RUNS = 20
LEDGER = ".coworld-author-output"

_TOP_FILES = (REPORT, TRANSCRIPT, RUN_RECORD, MANIFEST_COPY, CHECKLIST, STUDY_RECORD, STUDY_ROWS)


def runs_folder() -> Path:
    """Where output goes by default: outside the project, so that it never enters a Docker build context."""
    return cache_folder() / "runs"


def delete_cached_runs() -> int:
    """Delete the default output folders that no run is writing, and count them."""
    return sum(map(_delete_if_idle, _cached_runs()))


def _delete_old_runs() -> None:
    # A record of hosted requests is what keeps `verify --run` from paying for them twice.
    local = [folder for folder in _cached_runs() if not (folder / ORDERS).exists() and not _is_a_release(folder)]
    for folder in local[KEPT_RUNS:]:
        _delete_if_idle(folder)


def _is_a_release(folder: Path) -> bool:
    """One that has uploaded can be resumed, and the next is certified against it."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return bool(json.loads((folder / RELEASE_RECORD).read_bytes()).get("uploader"))
    return False


def _cached_runs() -> list[Path]:
    """The newest comes first."""
    dated = []
    for ledger in runs_folder().glob(f"*/{LEDGER}"):
        with contextlib.suppress(OSError):  # Another run has just deleted it.
            dated.append((ledger.stat().st_mtime_ns, ledger.parent))
    return [folder for _, folder in sorted(dated, reverse=True)]


def _delete_if_idle(folder: Path) -> bool:
    with contextlib.suppress(OSError), (folder / LEDGER).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
        return True
    return False


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which becomes `path` only if the block ends well."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_record(path: Path, record: BaseModel) -> None:
    write_atomically(path, record.model_dump_json(indent=2).encode() + b"\n")


class _Entry(BaseModel):
    """A line of the ledger. The last one about an episode holds."""

    episode: str
    ours: list[str] | None = None
    """What we wrote in its folder. Until the run ends this is None, and all but `theirs` is ours."""
    theirs: list[str] = []


class OutputFolder:
    """Held by one run at a time. A ledger lists the episodes, and the files in them, that are ours to replace."""

    def __init__(self, path: Path | None, label: str, *, resume: bool = False) -> None:
        try:
            self.path = self._make(path, label)
            self._ledger = (self.path / LEDGER).open("a+", encoding="utf-8", errors="replace")
        except (FileExistsError, NotADirectoryError):
            raise UsageError(f"The output folder {path} is a file.", "Name a folder.") from None
        except OSError as error:
            raise CannotJudgeError(
                f"Cannot write to {error.filename or path}: {error.strerror}.", "Choose another --output-dir."
            ) from None
        try:
            fcntl.flock(self._ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._ledger.close()
            remedy = "Wait for it to end, or choose another --output-dir."
            raise UsageError(f"Another run is writing to {self.path}.", remedy) from None
        self._ledger.seek(0)
        entries = (self._entry_from(line) for line in self._ledger.read().splitlines() if line)
        self._entries = {entry.episode: entry for entry in entries if entry.episode not in ("", "..")}
        if not resume:
            self.clear()
        if path is None:
            _delete_old_runs()

    @staticmethod
    def _make(path: Path | None, label: str) -> Path:
        if path is None:
            runs_folder().mkdir(parents=True, exist_ok=True)
            stem = re.sub(r"[^\w.-]+", "-", label)[:60]
            return Path(tempfile.mkdtemp(prefix=f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-", dir=runs_folder()))
        path.mkdir(parents=True, exist_ok=True)
        if not (path / LEDGER).exists():
            for name in (*_TOP_FILES, EPISODES, PACKAGE, ORDERS):
                if os.path.lexists(path / name):
                    raise UsageError(
                        f"{path / name} exists, and coworld-author did not write it.",
                        "Move it, or choose another --output-dir.",
                    )
        return path

    def _entry_from(self, line: str) -> _Entry:
        try:
            entry = _Entry(**json.loads(line))
        except (ValueError, TypeError):  # The first release wrote only the episode's name.
            entry = _Entry(episode=line, ours=_first_release_files(self.path / EPISODES / Path(line).name))
        entry.episode = Path(entry.episode).name
        return entry

    def _note(self, entry: _Entry) -> None:
        self._entries[entry.episode] = entry
        self._ledger.write(json.dumps(entry.model_dump(exclude_defaults=True)) + "\n")
        self._ledger.flush()

    def _ours_in(self, name: str) -> list[str]:
        """What is ours in an episode's folder now; a folder comes before what it holds."""
        entry, present = self._entries.get(name), _contents(self.path / EPISODES / name)
        if entry is None:
            return []
        return sorted(present - set(entry.theirs) if entry.ours is None else present & set(entry.ours))

    def clear(self, but: Collection[str] = ()) -> None:
        for name in set(_TOP_FILES).difference(but):
            (self.path / name).unlink(missing_ok=True)
        self.keep_episodes(())

    def keep_episodes(self, names: Collection[str]) -> None:
        """Remove our other episodes."""
        for name in self._entries.keys() - set(names):
            self.discard_episode(name)
            folder = self.path / EPISODES / name
            if folder.is_symlink() or not folder.exists():
                del self._entries[name]

    def episode_folder(self, name: str) -> Path:
        """Whatever appears in this folder from now until the run ends is ours."""
        folder = self.path / EPISODES / name
        if name not in self._entries and os.path.lexists(folder):
            raise UsageError(f"{folder} exists, and coworld-author did not write it.", "Move it away.")
        self._note(_Entry(episode=name, theirs=sorted(_contents(folder).difference(self._ours_in(name)))))
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def discard_episode(self, name: str) -> None:
        folder = self.path / EPISODES / name
        for path in (*(folder / file for file in reversed(self._ours_in(name))), folder):
            if path.is_dir() and not path.is_symlink():
                with contextlib.suppress(OSError):  # It holds a file that is not ours.
                    path.rmdir()
            elif path != folder:
                path.unlink()

    def move_episode(self, name: str, new_name: str) -> Path:
        source, target = self.path / EPISODES / name, self.episode_folder(new_name)
        for file in self._ours_in(name):
            if not (source / file).is_dir():
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                (source / file).replace(target / file)
        return target

    def settle(self) -> None:
        """List what we wrote. Whatever appears in an episode's folder after this is not ours."""
        listed = [_Entry(episode=name, ours=self._ours_in(name)) for name in sorted(self._entries)]
        self._ledger.truncate(0)
        for entry in listed:
            self._note(entry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        with contextlib.suppress(OSError), self._ledger:
            self.settle()


def _contents(folder: Path) -> set[str]:
    """The files and folders under a folder. No link is followed."""
    paths = () if folder.is_symlink() else folder.rglob("*")
    return {path.relative_to(folder).as_posix() for path in paths}


def _first_release_files(folder: Path) -> list[str]:
    """What that release wrote for an episode: the names that it always used, and those in the episode's records."""
    files = ["logs", "frames", "screenshots", episode.RECORD, episode.CONFIG, episode.RESULTS, episode.REPLAY]
    files += [episode.FAILURE, episode.PLAYER_STATUS, episode.GAME_STDOUT, episode.GAME_STDERR, episode.GLOBAL_FRAMES]
    files += [episode.replay_server_log("file"), episode.replay_server_log("http"), "player_seats.json", "browser.json"]
    files += [HOSTED_EPISODE, ERROR_INFO, SIDECAR_LOG, PLATFORM_LOG]
    try:
        record = episode.Episode(folder).record
        files, slots = [*files, *record.files], [seat.slot for seat in record.seats]
    except (OSError, ValidationError):  # The run was killed. A seat that played has left a file.
        slots = list(range(len(_contents(folder))))
    files += [name(slot) for slot in slots for name in (episode.seat_log, episode.seat_frames, episode.seat_artifact)]
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        visits = json.loads((folder / "browser.json").read_bytes())["visits"].values()
        files += [shot["file"] for visit in visits for shot in visit["shots"] if shot["file"]]
    return files
