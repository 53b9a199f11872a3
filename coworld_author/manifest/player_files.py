"""Packs a game-hosted player into the bytes that the platform stores and hashes."""

import io
from pathlib import Path

from coworld_author.errors import UsageError
from coworld_author.manifest.package_files import PathFacts, inspect_path, write_zip

MAX_PLAYER_BYTES = 100 * 2**20
PLAYER_REMEDY = "A player is a regular file, or a folder of them, with no symbolic links and at most 100 MiB."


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
