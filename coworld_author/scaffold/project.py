"""Writes a new project from the template. `templates/game/README.md` has the template's conventions."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import jinja2

from coworld_author._version import __version__
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.resources import resource_folder
from coworld_author.scaffold import choices
from coworld_author.scaffold.choices import DEFAULT_RUNTIME, DEFAULT_SEATS, Choices, PlayerRuntime, Seats

_LOCK = PurePosixPath(".coworld-author.lock")
_NAMED_IN_A_REFUSAL = 5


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
    files = _render_project(chosen)
    _require_room(folder, files)
    if not dry_run:
        _write_files(folder, files)
    return [folder / path for path in files]


def _render_project(chosen: Choices) -> dict[PurePosixPath, str]:
    sources = _sources("common") | _sources(chosen.player_runtime)
    variables = asdict(chosen) | {
        "title": " ".join(word.capitalize() for word in chosen.name.replace("_", "-").split("-")),
        "seats": chosen.most if chosen.fewest == chosen.most else f"{chosen.fewest} to {chosen.most}",
        "game_hosted": chosen.player_runtime == "game-hosted",
    }
    # Nothing rendered here is HTML, and text that the author typed goes through `tojson`.
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True, lstrip_blocks=True
    )

    def rendered(path: str | PurePosixPath) -> str:
        source = sources[PurePosixPath(path)]
        text = source.read_text(encoding="utf-8")
        if source.suffix != ".j2":
            return text
        text = environment.from_string(text).render(variables)
        return _json_text(json.loads(text)) if source.name.endswith(".json.j2") else text

    environment.filters["rendered"] = rendered
    files = {path: rendered(path) for path in sorted(sources)}
    # The digest tells apart templates that were changed between releases.
    template = json.dumps([(str(path), sources[path].read_text(encoding="utf-8")) for path in files])
    lock = {
        "format": 1,
        "template": {"version": __version__, "sha256": hashlib.sha256(template.encode()).hexdigest()},
        "answers": {
            "name": chosen.name,
            "owner": chosen.owner,
            "player_runtime": chosen.player_runtime,
            "seats": f"{chosen.fewest}-{chosen.most}",
        },
        "files": {str(path): hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()},
    }
    return {_LOCK: _json_text(lock), **files}


def _json_text(value: object) -> str:
    """Laid out as the project's tools/sync_docs.py writes it, so that its first run changes nothing."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _sources(layer: str) -> dict[PurePosixPath, Path]:
    root = resource_folder("templates") / "game" / layer
    sources = {}
    for file in root.rglob("*"):
        parts = file.relative_to(root).parts
        # Installers and linters leave caches among the templates.
        if file.is_file() and not any(part.startswith(".") or part == "__pycache__" for part in parts):
            names = (f".{part.removeprefix('dot-')}" if part.startswith("dot-") else part for part in parts)
            sources[PurePosixPath("/".join(names).removesuffix(".j2"))] = file
    return sources


def _require_room(folder: Path, paths: Iterable[PurePosixPath]) -> None:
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


def _write_files(folder: Path, files: Mapping[PurePosixPath, str]) -> None:
    """All of them or none, and never over anything."""
    with contextlib.ExitStack() as undo:
        try:
            for path, text in files.items():
                target = folder / path
                for parent in reversed(target.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        undo.callback(_quietly, parent.rmdir)
                mode = 0o777 if path.suffix == ".sh" else 0o666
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
