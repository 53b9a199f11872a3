"""From nothing to a game that certifies."""

import os
from pathlib import Path

from coworld_author.errors import UsageError
from coworld_author.scaffold import choices
from coworld_author.scaffold.choices import DEFAULT_RUNTIME, DEFAULT_SEATS, Choices, PlayerRuntime, Seats
from coworld_author.scaffold.rendering import render_project
from coworld_author.scaffold.writing import require_room, write_files


def new_project(
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    player_runtime: PlayerRuntime = DEFAULT_RUNTIME,
    seats: Seats = DEFAULT_SEATS,
    owner: str | None = None,
    dry_run: bool = False,
) -> list[Path]:
    """Write a complete game into `folder` and return its files; with `dry_run`, only return them.

    `name` defaults to the folder's, and `owner` to git's email address or the login name. `seats` is a count, a pair
    or text such as "2-8". Raises `UsageError`, having written nothing, for a bad choice or a file that is in the way.
    """
    folder = Path(folder)
    if name is None and (name := choices.name_after(folder)) is None:
        raise UsageError(f"No name for the game can be made from {folder}.", "Give one with --name, such as my-game.")
    chosen = Choices(
        choices.checked_name(name),
        choices.checked_owner(choices.usual_owner() if owner is None else owner),
        choices.checked_runtime(player_runtime),
        *choices.checked_seats(seats),
    )
    files = render_project(chosen)
    require_room(folder, files)
    if not dry_run:
        write_files(folder, files)
    return [folder / path for path in files]
