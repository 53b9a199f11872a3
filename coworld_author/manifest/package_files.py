"""What is on disk at the paths that a manifest names, and how upload packs it."""

import io
import os
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Literal

from coworld_author.errors import UsageError
from coworld_author.manifest.text import printable

VIEWER_HOOK = "tools/build_replay_viewer.sh"
MAX_VIEWER_FILES = 4096
MAX_VIEWER_BYTES = 512 * 2**20
MAX_PACKED_VIEWER_BYTES = 256 * 2**20
MAX_PLAYER_BYTES = 100 * 2**20
PLAYER_REMEDY = "A player is a regular file, or a folder of them, with no symbolic links and at most 100 MiB."


@dataclass(frozen=True)
class PathFacts:
    """One look at a file or folder."""

    path: Path
    kind: Literal["file", "folder", "missing", "outside", "unreadable"]
    """`outside` is a path that leads out of its package."""
    files: tuple[Path, ...] = ()
    """The regular files, sorted."""
    size: int = 0
    """Their bytes in total."""
    is_link: bool = False
    links: tuple[Path, ...] = ()
    """The symbolic links inside a folder."""
    executable: bool = False
    error: str = ""
    """Why it is unreadable."""

    def absence(self) -> str | None:
        """Why there is nothing here to use, as the end of a sentence."""
        return {
            "missing": "does not exist",
            "outside": "leads out of the package",
            "unreadable": f"cannot be read ({self.error})",
        }.get(self.kind)

    def first_link(self) -> str:
        return printable(self.links[0].relative_to(self.path).as_posix())


def inspect_path(path: Path, *, within: Path | None = None) -> PathFacts:
    """Look at `path` without following the links inside it. Never raises."""
    try:
        if within is not None and not path.resolve().is_relative_to(within.resolve()):
            return PathFacts(path, "outside", is_link=path.is_symlink())
        if path.is_file():
            if not os.access(path, os.R_OK):
                return PathFacts(path, "unreadable", error="permission denied")
            size, executable = path.stat().st_size, os.access(path, os.X_OK)
            return PathFacts(path, "file", (path,), size, path.is_symlink(), executable=executable)
        if not path.is_dir():
            return PathFacts(path, "missing", is_link=path.is_symlink())
        entries = sorted(
            Path(folder, name) for folder, folders, files in os.walk(path, onerror=_raise) for name in folders + files
        )
        links = tuple(entry for entry in entries if entry.is_symlink())
        files = tuple(entry for entry in entries if entry.is_file() and not entry.is_symlink())
        return PathFacts(path, "folder", files, sum(file.stat().st_size for file in files), path.is_symlink(), links)
    except (OSError, RuntimeError, ValueError) as error:  # RuntimeError: a link loop. ValueError: a NUL in the name.
        return PathFacts(path, "unreadable", error=printable(getattr(error, "strerror", None) or str(error)))


def _raise(error: OSError) -> None:
    raise error


def write_zip(folder: PathFacts, stream: IO[bytes]) -> None:
    """Zip a folder as upload does: the same bytes for the same names and contents."""
    with zipfile.ZipFile(stream, "w") as archive:
        for file in folder.files:
            # The platform's hash rests on all of these: ZipInfo's 1980 date, mode 644 and zlib's default level.
            entry = zipfile.ZipInfo(file.relative_to(folder.path).as_posix())
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)


def viewer_fault(bundle: PathFacts) -> str | None:
    """Why the platform would refuse this viewer bundle, as the end of a sentence."""
    if absence := bundle.absence():
        return absence
    if bundle.kind != "folder":
        return "is not a folder"
    if bundle.links:
        return f"holds a symbolic link, {bundle.first_link()}"
    if bundle.path / "index.html" not in bundle.files:
        return "has no index.html at its root"
    if len(bundle.files) > MAX_VIEWER_FILES:
        return f"holds {len(bundle.files):,} files, over the limit of {MAX_VIEWER_FILES:,}"
    if bundle.size > MAX_VIEWER_BYTES:
        return f"holds {bundle.size:,} bytes, over the limit of {MAX_VIEWER_BYTES // 2**20} MiB"
    # Zipping is slow, and adds far less than a hundredth to what it cannot shrink.
    return _packing_fault(bundle) if bundle.size > 0.99 * MAX_PACKED_VIEWER_BYTES else None


@cache
def _packing_fault(bundle: PathFacts) -> str | None:
    try:
        with tempfile.TemporaryFile() as packed:
            write_zip(bundle, packed)
            size = packed.tell()
    except (OSError, UnicodeError) as error:
        return f"cannot be zipped ({printable(str(error))})"
    if size > MAX_PACKED_VIEWER_BYTES:
        return f"zips to {size:,} bytes, over the limit of {MAX_PACKED_VIEWER_BYTES // 2**20} MiB"
    return None


def hook_fault(hook: PathFacts) -> tuple[str, str] | None:
    """Why the viewer's build hook cannot be run: a message and a remedy."""
    if hook.kind != "file":
        return (
            f"The manifest declares a replay viewer, but {VIEWER_HOOK} {hook.absence() or 'is not a file'}.",
            "Write that script: it is given one argument, the folder to fill with index.html and its assets.",
        )
    if not hook.executable:
        return f"{VIEWER_HOOK} is not executable.", f"Run `chmod +x {VIEWER_HOOK}`, and commit the mode."
    return None


def player_fault(player: PathFacts) -> str | None:
    """Why the platform would refuse this player, as the end of a sentence."""
    if player.is_link:
        return "is a symbolic link"
    if player.links:
        return f"holds a symbolic link, {player.first_link()}"
    return player.absence() or _size_fault(player.size)


def _size_fault(size: int) -> str | None:
    return f"is {size:,} bytes, over the limit of 100 MiB" if size > MAX_PLAYER_BYTES else None


def pack_player(path: Path) -> bytes:
    """A file's bytes, or a folder's zip: the same bytes for the same names and contents."""
    player = inspect_path(path)
    if fault := player_fault(player):
        raise UsageError(f"The player {path} {fault}.", PLAYER_REMEDY)
    try:
        packed = path.read_bytes() if player.kind == "file" else _zipped(player)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"The player {path} cannot be packed: {error}.", PLAYER_REMEDY) from error
    if fault := _size_fault(len(packed)):
        raise UsageError(f"Once packed, the player {path} {fault}.", PLAYER_REMEDY)
    return packed


def _zipped(folder: PathFacts) -> bytes:
    buffer = io.BytesIO()
    write_zip(folder, buffer)
    return buffer.getvalue()
