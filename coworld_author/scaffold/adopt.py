"""Adopts a game that exists already: its first settings and its CI workflow, and never over a file."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.manifest.source import DIST, MANIFEST_NAME, ManifestSource
from coworld_author.scaffold import repository
from coworld_author.scaffold.files import false_folders, write_files
from coworld_author.scaffold.first_settings import first_settings
from coworld_author.scaffold.installation import own_requirement
from coworld_author.scaffold.locating import find_game
from coworld_author.scaffold.workflow import can_name, workflow_for


@dataclass
class Adoption:
    """What `init_project` did, or with `dry_run` would do. Paths are absolute."""

    manifest: Path
    repository: Path | None
    """The top of the git repository; None if the game is in none."""
    written: list[Path] = field(default_factory=list)
    left_alone: dict[Path, str] = field(default_factory=dict)
    """The files that were not written, each with the reason."""
    guesses: list[str] = field(default_factory=list)
    """A few words on each guess in the settings that were written."""
    to_ignore: list[str] = field(default_factory=list)
    """Lines that the .gitignore beside the settings still needs."""
    problems: list[str] = field(default_factory=list)
    """Why the manifest cannot be read whole, if it cannot."""
    requirement: str = ""
    """What the workflow that was written installs coworld-author from. Empty if the author must say."""


def init_project(path: str | os.PathLike[str] = ".", *, dry_run: bool = False) -> Adoption:
    """Write commented settings and a CI workflow for an existing game in any language; with `dry_run`, only plan them.

    `path` is the game's manifest, its folder, or a folder with one game somewhere below it. Nothing is played, and no
    file is overwritten. Raises `UsageError` if there is no game there, or several.
    """
    source = find_game(Path(path))
    project, manifest = _places(source)
    adoption = Adoption(manifest, repository.repository_of(project), problems=list(map(str, source.problems)))
    given = Path(path).resolve()
    root = adoption.repository or (given if given in project.parents else project)

    files = {}
    if reason := _obstacle(project / SETTINGS_NAME, root):
        adoption.left_alone[project / SETTINGS_NAME] = reason
    else:
        files[project / SETTINGS_NAME], adoption.guesses = first_settings(source, project, root)

    workflow = workflow_for(source, manifest, project, root)
    if not can_name(manifest, root):
        adoption.left_alone[root / workflow.path] = "a workflow cannot spell the game's path"
    elif reason := _obstacle(root / workflow.path, root):
        adoption.left_alone[root / workflow.path] = reason
    else:
        adoption.requirement = own_requirement()
        files[root / workflow.path] = workflow.text(adoption.requirement)

    if workflow.is_template and not repository.is_ignored(root, project / DIST / MANIFEST_NAME):
        adoption.to_ignore.append(f"/{DIST}/")
    if not dry_run:
        write_files(root, {PurePosixPath(file.relative_to(root)): text for file, text in files.items()})
    adoption.written = list(files)
    return adoption


def _places(source: ManifestSource) -> tuple[Path, Path]:
    """The folder from which the settings will be read, and the manifest within it."""
    assert source.path
    folder = source.path.parent.resolve()
    if source.project == source.folder or folder.name != DIST:
        return folder, folder / source.path.name
    project = source.project.resolve() if source.project else folder.parent
    return project, project / DIST / source.path.name


def _obstacle(file: Path, root: Path) -> str | None:
    if os.path.lexists(file):
        return "it is there already"
    if folders := false_folders(root, PurePosixPath(file.relative_to(root))):
        return f"{folders[0]} is a file or a link, and not a folder"
    return None
