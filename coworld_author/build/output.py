"""Replaces a build's output all at once, and deletes only what an earlier build wrote.

The manifest is taken away first and put in place last, so a folder that has a manifest is whole, even after SIGKILL.
"""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from coworld_author.build.commands import Commands, step_seconds
from coworld_author.build.errors import BuildError
from coworld_author.errors import CannotJudgeError
from coworld_author.manifest.source import MANIFEST_NAME

LEDGER = ".coworld-author-files.json"
"""The hash of each file that the last build wrote."""
REPLACED = ".replaced"
"""Where files go that were in a build's way and that no build wrote."""
_STAGING = ".coworld-author-staging"
_LOCK_POLL_SECONDS = 0.05


@contextmanager
def staging_area(destination: Path, commands: Commands) -> Iterator[Path]:
    """An empty folder on the same disk as `destination`, which no other build touches meanwhile."""
    with _locked(destination, commands):
        staging = destination / _STAGING
        shutil.rmtree(staging, ignore_errors=True)  # What a killed build left.
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _locked(folder: Path, commands: Commands) -> Iterator[None]:
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + step_seconds()
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise CannotJudgeError(f"Another build is still writing to {folder}.", "Wait for it, or stop it.")
            commands.stop.wait(_LOCK_POLL_SECONDS)
            commands.check_stop()
        folder.mkdir(exist_ok=True)  # The build that we waited for may have failed and removed it.
        try:
            yield
        finally:
            if created:
                with suppress(OSError):
                    folder.rmdir()  # Succeeds only when a failed build left it empty.
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some network file systems have no locks; a lone build is still safe there.
    return True


def publish(staging: Path, destination: Path, outputs: list[PurePosixPath]) -> Path | None:
    """Move the staged manifest and `outputs` into place. Return the folder of any files that were set aside."""
    earlier, written = _read_ledger(destination), file_hashes(staging)
    (staging / LEDGER).write_text(json.dumps(written, indent=2) + "\n", encoding="utf-8")
    arriving = [*_outermost(outputs, staging), LEDGER, MANIFEST_NAME]
    for name in arriving:
        if not _is_plainly_inside(destination, name):
            raise BuildError(
                f"{destination / name} is behind a symbolic link.", "Remove the link: a build writes only real folders."
            )
    stale = [
        name
        for name, digest in earlier.items()
        if name not in written and _is_plainly_inside(destination, name) and file_hash(destination / name) == digest
    ]
    (destination / REPLACED).mkdir(exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix="", dir=destination / REPLACED))
    try:
        # Reversed, so that the manifest leaves first. What is stale inside a replaced folder leaves with it.
        _move_all(
            [(destination / name, aside / name) for name in dict.fromkeys([*reversed(arriving), *stale])]
            + [(staging / name, destination / name) for name in arriving]
        )
        for name, digest in file_hashes(aside).items():
            if name == LEDGER or digest in (earlier.get(name), written.get(name)):
                (aside / name).unlink()
        for name in stale:
            _remove_empty_parents(destination, name, keep=arriving)
    finally:
        for folder in (*(Path(folder) for folder, _, _ in os.walk(aside, topdown=False)), aside.parent):
            with suppress(OSError):
                folder.rmdir()
    return aside if aside.exists() else None


def _outermost(outputs: list[PurePosixPath], staging: Path) -> list[str]:
    if PurePosixPath() in outputs:  # A viewer bundle of "." shares the folder with everything else.
        outputs = [PurePosixPath(entry.name) for entry in staging.iterdir()]
    distinct = set(outputs)
    return sorted({str(path) for path in distinct if distinct.isdisjoint(path.parents)} - {LEDGER, MANIFEST_NAME})


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move whose source exists by then, or none."""
    made: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            if os.path.lexists(source):
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
                made.append((source, target))
    except OSError:
        for source, target in reversed(made):
            target.rename(source)
        raise


def _remove_empty_parents(destination: Path, name: str, keep: list[str]) -> None:
    with suppress(OSError):
        for parent in PurePosixPath(name).parents[:-1]:
            if str(parent) in keep:
                return
            (destination / parent).rmdir()


def _is_plainly_inside(folder: Path, name: str) -> bool:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        return False
    return not any(os.path.islink(folder / parent) for parent in path.parents[:-1])


def _read_ledger(destination: Path) -> dict[str, str]:
    try:
        ledger = json.loads((destination / LEDGER).read_bytes())
    except (OSError, ValueError):
        return {}
    return {name: hashed for name, hashed in ledger.items() if isinstance(hashed, str)} if type(ledger) is dict else {}


def file_hashes(root: Path) -> dict[str, str]:
    files = sorted(Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {file.relative_to(root).as_posix(): digest for file in files if (digest := file_hash(file))}


def file_hash(path: Path) -> str | None:
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
