"""Writes new files, never over anything."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from coworld_author.errors import CannotJudgeError, UsageError

_NAMED_IN_A_REFUSAL = 5


def is_executable(path: PurePosixPath) -> bool:
    return path.suffix == ".sh"


def require_room(folder: Path, paths: Iterable[PurePosixPath]) -> None:
    """Refuse unless every path is free. The folder may hold other things, such as a repository or a licence."""
    for place in (folder, *folder.parents):
        if os.path.lexists(place) and not os.path.isdir(place):
            raise UsageError(f"{place} is not a folder.", "Name a new folder for the game.")
    taken = set()
    for path in paths:
        if os.path.lexists(folder / path):
            taken.add(str(path))
        for parent in path.parents[:-1]:
            # A linked folder would lead the files out of the project.
            if os.path.islink(folder / parent) or os.path.isfile(folder / parent):
                taken.add(str(parent))
    if taken:
        names = sorted(taken)
        more = f" and {len(names) - _NAMED_IN_A_REFUSAL} more" if len(names) > _NAMED_IN_A_REFUSAL else ""
        raise UsageError(
            f"{folder} already has {', '.join(names[:_NAMED_IN_A_REFUSAL])}{more}. Nothing was written.",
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
