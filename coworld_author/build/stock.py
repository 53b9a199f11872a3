"""The image tags that our builds made: the newest few are kept, and `clean` removes the rest.

Each has a note in the user's cache, and an image without one is never touched. A label would not do: it would change
the image that is uploaded, and every image built on top of it would inherit it.
"""

import contextlib
import fcntl
import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from pydantic import BaseModel, ValidationError

from coworld_author.build import archives
from coworld_author.build.commands import Commands
from coworld_author.errors import CannotJudgeError
from coworld_author.evidence.cache import cache_folder
from coworld_author.evidence.output import write_record
from coworld_author.manifest.source import DIST, MANIFEST_NAME

KEPT_PER_NAME = 5
KEPT_IN_ALL = 40
_BUILDING = "building"


class _Note(BaseModel):
    tag: str
    image_id: str
    built_as: str | None = None
    """The name that the Compose file gives it, when we built it."""
    projects: list[str] = []


@dataclass
class Clearance:
    removed: int = 0
    kept: list[str] = field(default_factory=list)
    """A sentence for each image that was spared."""


def _file(tag: str, suffix: str) -> Path:
    folder = cache_folder() / "images"
    folder.mkdir(exist_ok=True)
    return folder / f"{hashlib.sha256(tag.encode()).hexdigest()[:24]}.{suffix}"


def _read(path: Path) -> _Note | None:
    try:
        return _Note.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def note_image(tag: str, image_id: str, built_as: str | None, project: Path) -> None:
    with contextlib.suppress(OSError):  # Then the image is never removed, which harms no build.
        earlier = _read(_file(tag, "json"))
        others = [folder for folder in earlier.projects if Path(folder, DIST).is_dir()] if earlier else []
        projects = sorted({*others, str(project.resolve())})
        note = _Note(tag=tag, image_id=image_id, built_as=built_as, projects=projects)
        write_record(_file(tag, "json"), note)


class ImageHold:
    """Keeps images from removal until it is closed. Before it is told which, it keeps all of them from `clean`."""

    def __init__(self) -> None:
        self._locks: list[IO[str]] = []
        self._hold(_BUILDING)

    def _hold(self, tag: str) -> None:
        with contextlib.suppress(OSError, CannotJudgeError):
            if tag == _BUILDING or _file(tag, "json").exists():
                self._locks.append(_file(tag, "lock").open("a"))
                fcntl.flock(self._locks[-1], fcntl.LOCK_SH | fcntl.LOCK_NB)

    def narrow_to(self, references: Iterable[str]) -> None:
        earlier, self._locks = self._locks, []
        for reference in set(references):
            self._hold(reference)
        for lock in earlier:
            lock.close()

    def close(self) -> None:
        self.narrow_to(())


def _is_held(tag: str) -> bool:
    with _file(tag, "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _newest_first() -> list[_Note]:
    dated = []
    for path in (cache_folder() / "images").glob("*.json"):
        with contextlib.suppress(OSError):  # Another run has just removed it.
            dated.append((path.stat().st_mtime_ns, path))
    return [note for _, path in sorted(dated, reverse=True) if (note := _read(path))]


def _surplus() -> Iterator[_Note]:
    seen: Counter[str] = Counter()
    for note in _newest_first():
        name = note.tag.rpartition(":")[0]
        if seen[name] >= KEPT_PER_NAME or seen.total() >= KEPT_IN_ALL:
            yield note
        else:
            seen[name] += 1


def remove_old_images(commands: Commands, just_made: Iterable[str]) -> None:
    """Only our own tags go, so an image that also has another name stays under that name."""
    spared = set(just_made)
    with contextlib.suppress(OSError, CannotJudgeError):  # Tidying up must not fail a build.
        for note in _surplus():
            if note.tag not in spared and not _who_needs(note):
                _remove(note, [note.tag], commands)


def remove_images(commands: Commands) -> Clearance:
    """Remove every image of ours that nothing needs, with the name that we built it under."""
    clearance, notes = Clearance(), _newest_first()
    if notes and shutil.which("docker") is None:
        return Clearance(kept=["No image was removed, because the `docker` command is not on PATH."])
    if notes and _is_held(_BUILDING):
        return Clearance(kept=["No image was removed, because a run is preparing its own. Clean again when it ends."])
    for note in notes:
        reason = _who_needs(note)
        if reason is None:
            still_ours = note.built_as and archives.image_id(note.built_as, commands) == note.image_id
            reason = _remove(note, [note.tag, str(note.built_as)] if still_ours else [note.tag], commands)
        if reason:
            clearance.kept.append(f"Kept {note.tag}: {reason}.")
        else:
            clearance.removed += 1
    return clearance


def _who_needs(note: _Note) -> str | None:
    if _is_held(note.tag):
        return "a run is using it"
    for project in note.projects:
        manifest = Path(project, DIST, MANIFEST_NAME)
        with contextlib.suppress(OSError):
            if json.dumps(note.tag).encode() in manifest.read_bytes():
                return f"{manifest} names it"
    return None


def _remove(note: _Note, names: list[str], commands: Commands) -> str | None:
    """Return the engine's reason if it refuses. Nothing is forced, so an image that a container uses stays."""
    answer = commands.ask(["docker", "image", "rm", "--", *names])
    if answer.code != 0 and "no such image" not in answer.errors.lower():
        return answer.errors.strip().rpartition("\n")[2].rstrip(".")
    for suffix in ("json", "lock"):
        _file(note.tag, suffix).unlink(missing_ok=True)
    return None
