"""Where we keep things between runs, on a machine with or without a home folder."""

import contextlib
import os
import tempfile
from pathlib import Path

from coworld_author.errors import CannotJudgeError


def writable_home() -> Path | None:
    home = os.path.expanduser("~")
    return Path(home) if os.path.isabs(home) and _is_writable_folder(Path(home)) else None


def cache_folder() -> Path:
    """Our folder in the user's cache; or, where that cannot be written, a private one among the temporary files."""
    named, home = os.environ.get("XDG_CACHE_HOME"), os.path.expanduser("~")
    roots = [Path(named).absolute()] if named else []
    if os.path.isabs(home) and os.path.isdir(home):
        roots.append(Path(home, ".cache"))
    for root in roots:
        folder = root / "coworld-author"
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if _is_writable_folder(folder):
            return folder
    return _private_folder()


def stand_in_home() -> Path:
    """For programs that need a home folder to write in."""
    folder = cache_folder() / "home"
    with contextlib.suppress(OSError):
        folder.mkdir(exist_ok=True)
    return folder


def _private_folder() -> Path:
    remedy = "Set XDG_CACHE_HOME to a folder that you may write."
    try:
        folder = Path(tempfile.gettempdir(), f"coworld-author-cache-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        is_ours = not folder.is_symlink() and folder.stat().st_uid == os.getuid()
    except OSError as error:
        raise CannotJudgeError(f"There is no folder to keep runs in: {error.strerror}.", remedy) from None
    if not is_ours:
        raise CannotJudgeError(f"There is no folder to keep runs in: {folder} is not yours.", remedy)
    return folder


def _is_writable_folder(path: Path) -> bool:
    return os.path.isdir(path) and os.access(path, os.W_OK | os.X_OK)
