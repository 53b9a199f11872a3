"""Writes new files, never over anything."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.manifest.text import some_of

_NAMED_IN_A_REFUSAL = 5


def is_executable(path: PurePosixPath) -> bool:
    return path.suffix == ".sh"


def false_folders(top: Path, path: PurePosixPath) -> list[PurePosixPath]:
    """The folders of a path that are something else. A link is one, since it would lead the file out of `top`."""
    return [
        parent
        for parent in path.parents[:-1]
        if os.path.islink(top / parent) or (os.path.exists(top / parent) and not os.path.isdir(top / parent))
    ]


def require_room(folder: Path, paths: Iterable[PurePosixPath]) -> None:
    """Refuse unless every path is free. The folder may hold other things, such as a repository or a licence."""
    for place in (folder, *folder.parents):
        if os.path.lexists(place) and not os.path.isdir(place):
            raise UsageError(f"{place} is not a folder.", "Name a new folder for the game.")
    taken = set()
    for path in paths:
        if os.path.lexists(folder / path):
            taken.add(str(path))
        taken.update(map(str, false_folders(folder, path)))
    if taken:
        raise UsageError(
            f"{folder} already has {some_of(sorted(taken), _NAMED_IN_A_REFUSAL)}. Nothing was written.",
            "Name a new folder, or move what is in the way.",
        )


def write_files(folder: Path, files: Mapping[PurePosixPath, str]) -> None:
    """All of them or none, and never over anything."""
    with contextlib.ExitStack() as undo:
        try:
            for path, text in files.items():
                target = folder / path
                for parent in reversed(target.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        undo.callback(_quietly, parent.rmdir)
                mode = 0o777 if is_executable(path) else 0o666
                with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                    undo.callback(_quietly, target.unlink)
                    file.write(text.encode())
        except OSError as error:
            raise CannotJudgeError(
                f"{error.filename or target} cannot be written: {error.strerror}. Nothing was kept.",
                "Check that the disk has room and that you may write there.",
            ) from error
        undo.pop_all()


def _quietly(remove: Callable[[], None]) -> None:
    with contextlib.suppress(OSError):
        remove()
