"""Writes a new project from the template."""

import os
from pathlib import Path

from coworld_author.errors import UsageError
from coworld_author.scaffold import choices
from coworld_author.scaffold.choices import DEFAULT_KIND, DEFAULT_RUNTIME, Choices, Kind, PlayerRuntime, Seats
from coworld_author.scaffold.files import require_room, write_files
from coworld_author.scaffold.installation import own_requirement
from coworld_author.scaffold.template import render_project


class _NotGiven(str):
    """Equal to the default kind's seats, which callers may read from the signature, yet told apart from a choice."""


_USUAL_SEATS = _NotGiven(choices.DEFAULT_SEATS)
# A fresh repository often has these already, and the game works without ours.
_OPTIONAL = ("AGENTS.md", ".gitattributes")


def new_project(
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    player_runtime: PlayerRuntime = DEFAULT_RUNTIME,
    seats: Seats = _USUAL_SEATS,
    owner: str | None = None,
    dry_run: bool = False,
    kind: Kind = DEFAULT_KIND,
) -> list[Path]:
    """Write a complete game into `folder` and return its files; with `dry_run`, only return them.

    `name` defaults to the folder's, and `owner` to git's email address or the login name. `seats` is a count, a pair
    or text such as "2-8"; each `kind` has its own default. Raises `UsageError`, having written nothing, for a bad
    choice or a file that is in the way. An `AGENTS.md` or `.gitattributes` that is there already is kept.
    """
    folder = Path(folder)
    if name is None and (name := choices.name_after(folder)) is None:
        raise UsageError(f"No name for the game can be made from {folder}.", "Give one with --name, such as my-game.")
    kind = choices.checked_kind(kind)
    if isinstance(seats, _NotGiven):
        seats = choices.KINDS[kind].usual_seats
    chosen = Choices(
        choices.checked_name(name),
        choices.checked_owner(choices.usual_owner() if owner is None else owner),
        choices.checked_runtime(player_runtime),
        *choices.checked_seats(seats, kind),
        kind,
        own_requirement(),
    )
    files = render_project(chosen)
    files = {path: text for path, text in files.items() if not (str(path) in _OPTIONAL and (folder / path).is_file())}
    require_room(folder, files)
    if not dry_run:
        write_files(folder, files)
    return [folder / path for path in files]
