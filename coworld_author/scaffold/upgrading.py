"""Brings a generated project's plumbing up to date."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from coworld_author._version import __version__
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.scaffold.advice import about_the_requirement, left_to_the_author
from coworld_author.scaffold.changes import FileChange, Planner, Step
from coworld_author.scaffold.files import false_folders, is_executable
from coworld_author.scaffold.installation import own_requirement
from coworld_author.scaffold.lock import LOCK, Lock
from coworld_author.scaffold.merging import aside
from coworld_author.scaffold.origin import origin_of, read_text
from coworld_author.scaffold.template import WORKFLOW, lock_for, render_files, template_digest


@dataclass(frozen=True)
class Upgrade:
    """What `upgrade` did, or with `dry_run` would do."""

    changes: tuple[FileChange, ...]
    """Files that need nothing are left out."""
    by_hand: tuple[str, ...]
    """What the author should do next, in their own files."""

    @property
    def conflicts(self) -> tuple[str, ...]:
        """The paths that the author must settle."""
        return tuple(change.path for change in self.changes if change.action == "conflict")

    def exit_code(self) -> int:
        return 1 if self.conflicts else 0


def upgrade(path: str | os.PathLike[str] = ".", *, dry_run: bool = False) -> Upgrade:
    """Bring the plumbing of the generated project in `path` up to date; with `dry_run`, only return the plan.

    Untouched files are replaced, and edited ones are merged three ways. The author's files are never changed. Raises
    `UsageError` for a project that `new` did not write, or whose lock is damaged or from a later version, and
    `CannotJudgeError` when git is needed and missing or a file cannot be written.
    """
    folder = Path(path)
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder.", "Give the folder of a project that `coworld-author new` wrote.")
    try:
        with _alone_in(folder):
            return _upgrade(folder, dry_run)
    except OSError as error:
        raise CannotJudgeError(
            f"{folder} cannot be upgraded: {error.filename or 'a file'}: {error.strerror}. No edit was lost.",
            "Check that the disk has room and that you may write there, and run `upgrade` again.",
        ) from error


def _upgrade(folder: Path, dry_run: bool) -> Upgrade:
    origin = origin_of(folder)
    if origin is None:
        raise UsageError(
            f"{folder} is not a project that `coworld-author new` wrote: it has no {LOCK}, and no plumbing of ours.",
            "Give that project's top folder. Any other game has nothing to upgrade.",
        )
    chosen = replace(origin.chosen, requirement=_next_requirement(origin))
    template = render_files(chosen)
    steps = list(Planner(folder, origin, template).steps())
    writes = {aside(step.path) if step.is_aside else step.path: step.text for step in steps if step.text is not None}
    removals = [step.path for step in steps if step.action == "remove"]
    if (lock := _next_lock(origin, lock_for(chosen, template), steps).text()) != read_text(folder / LOCK):
        writes[LOCK] = lock
    _require_real_folders(folder, [*writes, *removals])
    by_hand = (*left_to_the_author(folder, steps, template), *about_the_requirement(origin.chosen, chosen, steps))
    changes = [FileChange(str(step.path), step.action, step.reason) for step in steps]
    if has_no_lock := not os.path.lexists(folder / LOCK):
        changes.insert(0, FileChange(str(LOCK), "add", "commit it: the next upgrade starts from it"))
    if not dry_run:
        if has_no_lock:
            # A project that is half upgraded could not be known by its files.
            _apply(folder, {LOCK: origin.text()}, [])
        _apply(folder, writes, removals)
    return Upgrade(tuple(changes), by_hand)


def _next_requirement(origin: Lock) -> str:
    """A copy of unknown source keeps the project's pin only if it is of the same version, and has the same template."""
    is_the_same = (origin.version, origin.template) == (__version__, template_digest(origin.chosen))
    return own_requirement() or (origin.chosen.requirement if is_the_same else "")


def _next_lock(origin: Lock, lock: Lock, steps: Sequence[Step]) -> Lock:
    """The new template's lock, except that a file which waits keeps its base."""
    behind = [step.path for step in steps if step.waits and origin.files.get(step.path) != lock.files[step.path]]
    files = {path: saved for path, saved in lock.files.items() if path not in behind}
    files |= {path: origin.files[path] for path in behind if path in origin.files}
    # The workflow's base is rebuilt from the requirement.
    chosen = origin.chosen if WORKFLOW in behind else lock.chosen
    return replace(lock, chosen=chosen, files=files, template="") if behind else lock


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """A second upgrade waits for the first, and then finds nothing to do."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network disks have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _require_real_folders(folder: Path, paths: Sequence[PurePosixPath]) -> None:
    blocked = [parent for path in paths for parent in false_folders(folder, path)]
    if not blocked:
        return
    place = folder / min(blocked)
    if os.path.islink(place):
        raise UsageError(
            f"{place} is a link, and the files behind it may be another project's. Nothing was changed.",
            "Put a copy of the folder in the link's place, and run `upgrade` again.",
        )
    raise UsageError(f"{place} is not a folder. Nothing was changed.", "Move it aside, and run `upgrade` again.")


def _apply(folder: Path, writes: Mapping[PurePosixPath, str], removals: Sequence[PurePosixPath]) -> None:
    """All is written out before any file is replaced, and the lock goes last, so a run that dies can be run again."""
    staged = {path: folder / path.with_name(f".{path.name}.upgrading") for path in writes}
    try:
        for path, text in writes.items():
            _stage(staged[path], text, folder / path, is_executable(path))
        for path in removals:
            (folder / path).unlink()
            with contextlib.suppress(OSError):  # Up to the first folder that is not empty.
                for parent in path.parents[:-1]:
                    (folder / parent).rmdir()
        for path in sorted(staged, key=lambda path: path == LOCK):
            staged[path].replace(folder / path)
    finally:
        for file in staged.values():
            with contextlib.suppress(OSError):
                file.unlink()


def _stage(file: Path, text: str, target: Path, executable: bool) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    with file.open("xb") as stream:
        stream.write(text.encode(errors="surrogateescape"))
        stream.flush()
        os.fsync(stream.fileno())
    mode = stat.S_IMODE((target if target.exists() else file).stat().st_mode)
    # Whoever may read a script may run it.
    file.chmod(mode | (mode & 0o444) >> 2 if executable else mode)
