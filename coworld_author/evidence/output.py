"""Writes an output folder without touching what others put in it."""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from types import TracebackType
from typing import Self

from pydantic import BaseModel

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.folder import EPISODES, MANIFEST_COPY, RUN_RECORD

REPORT = "report.json"
TRANSCRIPT = "transcript.html"
PACKAGE = "package"
CHECKLIST = "hosted-checklist.md"
ORDERS = "hosted-requests"

_LEDGER = ".coworld-author-output"
_TOP_FILES = (REPORT, TRANSCRIPT, RUN_RECORD, MANIFEST_COPY, CHECKLIST)
_EPISODE_FILE = re.compile(
    r"(episode|config|results|events|browser|player_failure|player_status|player_seats)\.json|replay|trajectory\.jsonl"
    r"|policy_artifact_\d+\.zip|policy_annotations_\d+\.jsonl|frames/(global|seat_\d+)\.jsonl"
    r"|logs/(game\.stdout|game\.stderr|replay-\w+|policy_agent_\d+)\.log|screenshots/[\w-]+\.(png|jpg|webp)"
    r"|(hosted|error_info)\.json|logs/(llm-sidecar|platform)\.log|(logs/)?\.[\w.-]+\.partial"
)


def runs_folder() -> Path:
    """Where output goes by default: outside the project, so that it never enters a Docker build context."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "coworld-author" / "runs"


def delete_cached_runs() -> int:
    """Delete the default output folders that no run is writing, and count them."""
    deleted = 0
    for ledger in runs_folder().glob(f"*/{_LEDGER}"):
        with contextlib.suppress(OSError), ledger.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(ledger.parent)
            deleted += 1
    return deleted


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


class OutputFolder:
    """Held by one run at a time. A ledger lists the episodes that are ours to replace."""

    def __init__(self, path: Path | None, label: str, *, resume: bool = False) -> None:
        try:
            self.path = self._make(path, label)
            self._ledger = (self.path / _LEDGER).open("a+", encoding="utf-8")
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
            raise UsageError(f"Another run is writing to {self.path}.", "Choose another --output-dir.") from None
        self._ledger.seek(0)
        self._ours = {Path(name).name for name in self._ledger.read().split()}
        if not resume:
            self.clear()

    @staticmethod
    def _make(path: Path | None, label: str) -> Path:
        if path is None:
            runs_folder().mkdir(parents=True, exist_ok=True)
            stem = re.sub(r"[^\w.-]+", "-", label)[:60]
            return Path(tempfile.mkdtemp(prefix=f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-", dir=runs_folder()))
        path.mkdir(parents=True, exist_ok=True)
        if not (path / _LEDGER).exists():
            for name in (*_TOP_FILES, EPISODES, PACKAGE, ORDERS):
                if os.path.lexists(path / name):
                    raise UsageError(
                        f"{path / name} exists, and coworld-author did not write it.",
                        "Move it, or choose another --output-dir.",
                    )
        return path

    def clear(self) -> None:
        for name in _TOP_FILES:
            (self.path / name).unlink(missing_ok=True)
        self.keep_episodes(())

    def keep_episodes(self, names: Collection[str]) -> None:
        """Remove our other episodes."""
        self._ours = {name for name in self._ours if name in names or not _remove_episode(self.path / EPISODES / name)}
        self._ledger.truncate(0)
        self._ledger.writelines(f"{name}\n" for name in sorted(self._ours))
        self._ledger.flush()

    def episode_folder(self, name: str) -> Path:
        folder = self.path / EPISODES / name
        if name not in self._ours:
            if os.path.lexists(folder):
                raise UsageError(f"{folder} exists, and coworld-author did not write it.", "Move it away.")
            self._ours.add(name)
            self._ledger.write(f"{name}\n")
            self._ledger.flush()
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def discard_episode(self, name: str) -> None:
        _remove_episode(self.path / EPISODES / name)

    def move_episode(self, name: str, new_name: str) -> Path:
        source, target = self.path / EPISODES / name, self.episode_folder(new_name)
        for file in _episode_files(source):
            moved = target / file.relative_to(source)
            moved.parent.mkdir(exist_ok=True)
            file.replace(moved)
        return target

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        with contextlib.suppress(OSError):
            self._ledger.close()


def _episode_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if _EPISODE_FILE.fullmatch(path.relative_to(folder).as_posix())]


def _remove_episode(folder: Path) -> bool:
    """Remove our files from an episode folder, and say whether the folder is gone."""
    if folder.is_symlink():
        return True
    for file in _episode_files(folder):
        file.unlink()
    for directory in (folder / "logs", folder / "frames", folder / "screenshots", folder):
        with contextlib.suppress(OSError):
            directory.rmdir()
    return not folder.exists()
