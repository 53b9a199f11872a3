"""The CI workflow of an adopted game: the scaffold's own template, told where the game is in its repository."""

import contextlib
import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from coworld_author.manifest.package_files import VIEWER_HOOK
from coworld_author.manifest.seats import declared
from coworld_author.manifest.source import ManifestSource
from coworld_author.resources import resource_folder
from coworld_author.scaffold import repository
from coworld_author.scaffold.choices import name_after, slug
from coworld_author.scaffold.template import WORKFLOW, compiled

_FOLDER = WORKFLOW.parent
_TEMPLATE = "game/common/dot-github/workflows/coworld.yml.j2"
_HEADING = "# The workflow of the game "


@dataclass(frozen=True)
class Workflow:
    path: PurePosixPath
    """From the top of the repository. A file may be there already."""
    name: str
    """Tells its tags and its runs from those of the repository's other games."""
    heading: str
    """The first line, by which a later `init` knows whose workflow it is."""
    quoted_folder: str | None
    quoted_manifest: str
    quoted_branch: str
    is_template: bool
    has_viewer_hook: bool
    has_submodules: bool
    has_large_files: bool

    def text(self, requirement: str) -> str:
        template = (resource_folder("templates") / _TEMPLATE).read_text(encoding="utf-8")
        return compiled(template).render(adopted=self, requirement=requirement)


def can_name(manifest: Path, root: Path) -> bool:
    """GitHub evaluates `${{` wherever it stands, and has no way to quote it."""
    path = manifest.relative_to(root).as_posix()
    return path.isprintable() and "${{" not in path


def workflow_for(source: ManifestSource, manifest: Path, project: Path, root: Path) -> Workflow:
    """The three paths are absolute, and each lies within the next."""
    heading = _HEADING + manifest.relative_to(root).as_posix()
    given = declared(source.document, "game", "name")
    name = slug(given) if isinstance(given, str) else None
    name, path = _free_name(root, heading, name or name_after(project) or "game", is_at_the_top=project == root)
    branch = repository.main_branch(root)
    return Workflow(
        path=path,
        name=name,
        heading=heading,
        quoted_folder=None if project == root else _quoted(project.relative_to(root).as_posix()),
        quoted_manifest=_quoted(f"./{manifest.relative_to(project).as_posix()}"),
        quoted_branch=_quoted(branch if branch.isprintable() else "main"),
        # One that cannot be read is far likelier to be a template, which is the file that people edit.
        is_template=source.is_template or declared(source.document, "game") is None,
        has_viewer_hook=os.path.isfile(project / VIEWER_HOOK),
        has_submodules=os.path.isfile(root / ".gitmodules"),
        has_large_files=repository.has_large_files(root),
    )


def _free_name(root: Path, heading: str, wanted: str, *, is_at_the_top: bool) -> tuple[str, PurePosixPath]:
    """This game's workflow if it has one, or else a name and a file that no other game's workflow has taken."""
    texts = {}
    for file in sorted((root / _FOLDER).glob("*.y*ml")):
        with contextlib.suppress(OSError):
            texts[_FOLDER / file.name] = file.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    if own := next((path for path, lines in texts.items() if heading in lines), None):
        return wanted, own
    others = {path: lines for path, lines in texts.items() if any(line.startswith(_HEADING) for line in lines)}
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    name = next(
        name
        for name in names
        if _FOLDER / f"coworld-{name}.yml" not in others
        and not any(f"name: Coworld {name}" in lines for lines in others.values())
    )
    return name, WORKFLOW if is_at_the_top and WORKFLOW not in others else _FOLDER / f"coworld-{name}.yml"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
