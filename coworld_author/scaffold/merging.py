"""Merges an author's edits with a new template's changes, through `git merge-file`."""

import re
import subprocess
import tempfile
from pathlib import Path, PurePosixPath

from coworld_author.errors import CannotJudgeError

_OURS, _THEIRS = "yours", "new template"
_MARKER = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)
_MOST_CONFLICTS = 127  # Git exits with their number, and with more than this for an error.
_SECONDS = 60


def first_marker(text: str) -> int | None:
    """The line of the first conflict marker."""
    match = _MARKER.search(text)
    return text.count("\n", 0, match.start()) + 1 if match else None


def aside(path: PurePosixPath) -> PurePosixPath:
    """Where the template's text goes when the file may not hold markers. The conflict lasts until it is deleted."""
    return path.with_name(f"{path.name}.new-template")


def merged(path: PurePosixPath, ours: str, base: str, theirs: str) -> str:
    """Both sides' changes, with markers where they meet. With an empty base, every difference is a conflict."""
    command = ["git", "-c", "merge.conflictStyle=merge", "merge-file", "-p", "-L", _OURS, "-L", "base", "-L", _THEIRS]
    sides = {"ours": ours, "base": base, "theirs": theirs}
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in sides.items():
                Path(scratch, name).write_bytes(text.encode(errors="surrogateescape"))
            done = subprocess.run([*command, *sides], cwd=scratch, capture_output=True, timeout=_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        is_missing = isinstance(error, FileNotFoundError) and error.filename == "git"
        raise _failed(path, "git is not installed" if is_missing else str(error)) from error
    text = done.stdout.decode(errors="surrogateescape")
    # A stand-in for git, such as that of macOS, may fail with a small number too.
    if not 0 <= done.returncode <= _MOST_CONFLICTS or bool(done.returncode) != bool(first_marker(text)):
        raise _failed(path, done.stderr.decode(errors="replace").strip() or f"git exited with {done.returncode}")
    return text


def _failed(path: PurePosixPath, cause: str) -> CannotJudgeError:
    return CannotJudgeError(
        f"Your edits to {path} cannot be merged: {cause.rstrip('.')}. Nothing was changed.",
        "Install git, or repair it so that `git merge-file` runs. The project need not be a repository.",
    )
