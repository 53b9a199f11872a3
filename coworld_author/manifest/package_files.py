"""What is on disk at the paths that a manifest names, and how upload packs it."""

import io
import os
import tempfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import Field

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
    """One look at a file or folder. Its paths on this machine are not saved with the evidence."""

    kind: Literal["file", "folder", "missing", "outside", "unreadable"]
    """`outside` is a path that leads out of its package."""
    path: Annotated[Path, Field(exclude=True)] = Path()
    files: Annotated[tuple[Path, ...], Field(exclude=True)] = ()
    """The regular files, sorted."""
    file_count: int = 0
    size: int = 0
    """Their bytes in total."""
    is_link: bool = False
    first_link: str | None = None
    """The first symbolic link inside a folder."""
    executable: bool = False
    index_size: int | None = None
    """The bytes of a folder's index.html."""
    zipped_size: int = 0
    """Measured only for a viewer bundle that is near its limit."""
    error: str = ""
    """Why it is unreadable."""

    def absence(self) -> str | None:
        """Why there is nothing here to use, as the end of a sentence."""
        return {
            "missing": "does not exist",
            "outside": "leads out of the package",
            "unreadable": f"cannot be read ({self.error})",
        }.get(self.kind)


def inspect_path(path: Path, *, within: Path | None = None) -> PathFacts:
    """Look at `path` without following the links inside it. Never raises."""
    try:
        if within is not None and not path.resolve().is_relative_to(within.resolve()):
            return PathFacts("outside", path, is_link=path.is_symlink())
        if path.is_file():
            if not os.access(path, os.R_OK):
                return PathFacts("unreadable", path, error="permission denied")
            size, executable = path.stat().st_size, os.access(path, os.X_OK)
            return PathFacts("file", path, (path,), 1, size, path.is_symlink(), executable=executable)
        if not path.is_dir():
            return PathFacts("missing", path, is_link=path.is_symlink())
        return _inspect_folder(path)
    except (OSError, RuntimeError, ValueError) as error:  # RuntimeError: a link loop. ValueError: a NUL in the name.
        return PathFacts("unreadable", path, error=printable(getattr(error, "strerror", None) or str(error)))


def _inspect_folder(path: Path) -> PathFacts:
    entries = sorted(
        Path(folder, name) for folder, folders, files in os.walk(path, onerror=_raise) for name in folders + files
    )
    link = next((printable(entry.relative_to(path).as_posix()) for entry in entries if entry.is_symlink()), None)
    sizes = {entry: entry.stat().st_size for entry in entries if entry.is_file() and not entry.is_symlink()}
    size, index_size = sum(sizes.values()), sizes.get(path / "index.html")
    facts = PathFacts("folder", path, tuple(sizes), len(sizes), size, path.is_symlink(), link, index_size=index_size)
    # Zipping is slow, and adds far less than a hundredth to what it cannot shrink.
    if viewer_fault(facts) or size <= 0.99 * MAX_PACKED_VIEWER_BYTES:
        return facts
    with tempfile.TemporaryFile() as packed:
        write_zip(facts, packed)
        return replace(facts, zipped_size=packed.tell())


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
    if bundle.first_link:
        return f"holds a symbolic link, {bundle.first_link}"
    if bundle.index_size is None:
        return "has no index.html at its root"
    if bundle.file_count > MAX_VIEWER_FILES:
        return f"holds {bundle.file_count:,} files, over the limit of {MAX_VIEWER_FILES:,}"
    if bundle.size > MAX_VIEWER_BYTES:
        return f"holds {bundle.size:,} bytes, over the limit of {MAX_VIEWER_BYTES // 2**20} MiB"
    if bundle.zipped_size > MAX_PACKED_VIEWER_BYTES:
        return f"zips to {bundle.zipped_size:,} bytes, over the limit of {MAX_PACKED_VIEWER_BYTES // 2**20} MiB"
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
    if player.first_link:
        return f"holds a symbolic link, {player.first_link}"
    return player.absence() or _size_fault(player.size)


def _size_fault(size: int) -> str | None:
    return f"is {size:,} bytes, over the limit of 100 MiB" if size > MAX_PLAYER_BYTES else None


def pack_player(path: Path) -> bytes:
    """A file's bytes, or a folder's zip: the same bytes for the same names and contents."""
    player = inspect_path(path)
    if fault := player_fault(player):
        raise UsageError(f"The player {path} {fault}.", PLAYER_REMEDY)
    try:
        if player.kind == "file":
            packed = path.read_bytes()
        else:
            write_zip(player, buffer := io.BytesIO())
            packed = buffer.getvalue()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"The player {path} cannot be packed: {error}.", PLAYER_REMEDY) from error
    if fault := _size_fault(len(packed)):
        raise UsageError(f"Once packed, the player {path} {fault}.", PLAYER_REMEDY)
    return packed
