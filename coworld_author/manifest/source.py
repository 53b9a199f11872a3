"""A manifest as it was read: its bytes, its model, its problems, and the project around it."""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from coworld_author.errors import UsageError
from coworld_author.manifest.base import BrokenFieldError, JsonPath, is_digest
from coworld_author.manifest.json_document import JsonDocument
from coworld_author.manifest.model import ROLE_SECTIONS, Manifest
from coworld_author.manifest.package_files import VIEWER_HOOK, PathFacts, inspect_path
from coworld_author.manifest.seats import declared
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.manifest.shape import Misfit, salvage
from coworld_author.manifest.template import is_placeholder, match_images
from coworld_author.manifest.text import (
    MAX_PROBLEMS,
    Problem,
    SourceText,
    TooLargeError,
    UnreadableError,
    decode,
    pointer,
    printable,
    read_bytes,
)
from coworld_author.report.record import Location

if TYPE_CHECKING:
    from coworld_author.manifest.compose import ComposeFile

MANIFEST_NAME = "coworld_manifest.json"
TEMPLATE_NAME = "coworld_manifest_template.json"
DIST = "dist"
_COMPOSE_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_VIEWER_BUNDLE: JsonPath = ("game", "replay_viewer", "bundle")


@dataclass(frozen=True)
class ComposeFacts:
    """How a Compose file fits its template. It is saved with the evidence, so it holds no service and no variable."""

    name: str
    has_include: bool = False
    is_matched: bool = False
    """False when the template's images could not be read."""
    tolerated: tuple[Problem, ...] = ()
    problems: tuple[Problem, ...] = ()
    unmatched: tuple[Problem, ...] = ()
    unset_variables: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class ProjectFiles:
    """One look at the files around a manifest, which is all that checks know of them."""

    named: dict[str, PathFacts]
    """What is at each path that the manifest names, by the JSON pointer of the name. Digests have no entry."""
    viewer_hook: PathFacts | None = None
    """The script that builds the viewer bundle; None outside a project."""
    compose: ComposeFacts | None = None


@dataclass(frozen=True)
class ManifestSource:
    """Everything that checks may know about a manifest. Not for checks: `project` and `compose` read the disk."""

    name: str
    """For display: the path as the user gave it."""
    path: Path | None
    data: bytes
    parsed: JsonDocument | None = None
    manifest: Manifest | None = None
    """None when the file does not parse or does not fit the model."""
    syntax_problem: Problem | None = None
    shape_problems: tuple[Problem, ...] = ()
    salvaged: Manifest | None = None
    """What is sound in a manifest that does not fit the model. Reading the rest raises `BrokenFieldError`."""
    files: ProjectFiles | None = None
    """None for a manifest that has no folder."""

    @property
    def readable(self) -> Manifest | None:
        """The manifest, or else what could be salvaged of it."""
        return self.manifest or self.salvaged

    @property
    def document(self) -> Any:
        """The parsed JSON, or None."""
        return self.parsed.value if self.parsed else None

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Why `manifest` is None."""
        return (self.syntax_problem,) if self.syntax_problem else self.shape_problems

    @property
    def folder(self) -> Path | None:
        """What the manifest's relative paths start from."""
        return self.path.parent if self.path else None

    def locate(self, *path: str | int, key: bool = False) -> Location:
        """The place of a value (or of its key), or of its nearest ancestor that exists."""
        return self.parsed.locate(path, key=key) if self.parsed else Location(file=self.name)

    @cached_property
    def is_template(self) -> bool:
        """Whether it still has to be built: it has no version, or it has image placeholders."""
        game = self.document.get("game") if isinstance(self.document, dict) else None
        if not isinstance(game, dict):
            return False
        sections = (self.document.get(section) for section in ROLE_SECTIONS)
        roles = [game.get("runnable"), *(role for listed in sections if isinstance(listed, list) for role in listed)]
        images = (role.get("image") for role in roles if isinstance(role, dict))
        return "version" not in game or any(isinstance(image, str) and is_placeholder(image) for image in images)

    @cached_property
    def project(self) -> Path | None:
        """The folder with the template, the Compose file or the settings; None for a manifest on its own."""
        if self.folder is None:
            return None
        if self.is_template or _is_project(self.folder):
            return self.folder
        if self.folder.resolve().name == DIST:
            parent = self.folder.parent if self.folder.name == DIST else self.folder.resolve().parent
            return parent if _is_project(parent) else None
        return None

    @cached_property
    def compose(self) -> "ComposeFile | None":
        """The project's Compose file, if it has one."""
        path = _first_file(self.project, _COMPOSE_NAMES) if self.project else None
        if path is None:
            return None
        from coworld_author.manifest.compose import load_compose  # Only templates pay for importing YAML.

        return load_compose(path)

    def file_at(self, *path: str | int) -> PathFacts | None:
        """What is at the path that a value names; None for a digest, or a manifest with no folder."""
        return self.files.named.get(pointer(path)) if self.files else None

    @property
    def viewer_bundle(self) -> PathFacts | None:
        return self.file_at(*_VIEWER_BUNDLE)


def load_source(path: Path) -> ManifestSource:
    """Read a project folder, a template or a built manifest. Bad content is reported in the result, not raised."""
    if os.path.isdir(path):
        path = _manifest_in(path)
    name = printable(str(path))
    if not os.path.exists(path):
        raise UsageError(f"{name} does not exist.", "Give a project folder, a template or a built manifest.")
    try:
        data = read_bytes(path, name)
    except UnreadableError as error:
        return ManifestSource(name, path, b"", syntax_problem=error.problem)
    source = source_from_bytes(data, name, path)
    return replace(source, files=_files_around(source, path.parent))


def source_from_bytes(data: bytes, name: str, path: Path | None = None) -> ManifestSource:
    """Without `path` the manifest has no folder: it came from stdin, or was downloaded.

    Raises `CannotJudgeError` for a manifest that is past a limit of ours, and so may be sound.
    """
    name = printable(name)
    try:
        return source_from_text(decode(data, name), data, path)
    except UnreadableError as error:
        if isinstance(error, TooLargeError) and _opens_an_object(data):
            raise error.cannot_judge() from None
        return ManifestSource(name, path, data, syntax_problem=error.problem)


def _opens_an_object(data: bytes) -> bool:
    return data[:1000].decode(json.detect_encoding(data), "replace").lstrip().startswith("{")


def source_from_text(text: SourceText, data: bytes = b"", path: Path | None = None) -> ManifestSource:
    """Raises `UnreadableError` if the text is not JSON."""
    name, parsed = text.name, JsonDocument(text)
    if problem := _not_a_manifest(parsed):
        return ManifestSource(name, path, data, parsed, shape_problems=(problem,))
    try:
        return ManifestSource(name, path, data, parsed, Manifest.model_validate(parsed.value))
    except ValidationError as error:
        misfit = Misfit(error, Manifest, parsed.value, parsed.locate)
    salvaged, rules = (None, []) if misfit.untold else salvage(parsed.value, misfit.broken)
    problems = misfit.problems(rules[:MAX_PROBLEMS])
    return ManifestSource(name, path, data, parsed, shape_problems=problems, salvaged=salvaged)


def _files_around(source: ManifestSource, folder: Path) -> ProjectFiles:
    # From the document and not the model, so that a manifest with a fault elsewhere has its files looked at too.
    written = {_VIEWER_BUNDLE: declared(source.document, *_VIEWER_BUNDLE)}
    for section, key in (("player", "file"), ("reporter", "wasm")):
        if isinstance(listed := declared(source.document, section), list):
            written |= {(section, index, key): declared(entry, key) for index, entry in enumerate(listed)}
    # Only a reporter cannot be named by the digest of an upload.
    names = {
        pointer(at): name
        for at, name in written.items()
        if isinstance(name, str) and (at[0] == "reporter" or not is_digest(name))
    }
    found = {name: inspect_path(folder / name, within=folder) for name in set(names.values())}
    hook = inspect_path(source.project / VIEWER_HOOK) if source.project else None
    return ProjectFiles({at: found[name] for at, name in names.items()}, hook, _compose_facts(source))


def _compose_facts(source: ManifestSource) -> ComposeFacts | None:
    is_built = not source.is_template and declared(source.document, "game", "version") is not None
    if is_built or source.readable is None or source.compose is None:
        return None
    compose = source.compose
    facts = ComposeFacts(printable(str(compose.path)), "include" in compose.borrows, tolerated=compose.tolerated)
    try:
        matched = match_images(source, source.readable, compose)
    except BrokenFieldError:
        return facts
    problems, unmatched, unset = map(tuple, (matched.problems, matched.unmatched, matched.unset_variables))
    return replace(facts, is_matched=True, problems=problems, unmatched=unmatched, unset_variables=unset)


def _not_a_manifest(parsed: JsonDocument) -> Problem | None:
    """Some other JSON file is one problem, not one for each of its keys."""
    top = parsed.value
    if not isinstance(top, dict) or top.keys() & {"game", "player", "variants", "certification"}:
        return None
    if top.keys() >= {"game_config", "players"}:
        remedy = "Give the game first, and then the request: `coworld-author run GAME REQUEST`."
        return Problem("This is an episode request, and not a game's manifest.", remedy, parsed.locate(()))
    if isinstance(top.get("manifest"), dict):
        message = "This is the platform's record of a Coworld, with the manifest inside it."
        return Problem(message, "Give only that part: `jq .manifest`.", parsed.locate(("manifest",), key=True))
    message = "This is not a Coworld manifest: it has no `game`, `player`, `variants` or `certification`."
    return Problem(message, "Check the path; `coworld-author new` writes a manifest.", parsed.locate(()))


def manifests_in(folder: Path) -> list[Path]:
    """One manifest for each game of a folder."""
    if found := _first_file(folder, (TEMPLATE_NAME, MANIFEST_NAME)):
        return [found]
    # A repository that ships several games names a manifest after each.
    named = sorted(path for path in folder.glob("coworld_manifest*.json") if "schema" not in path.name)
    built = _first_file(folder / DIST, (MANIFEST_NAME,))
    return named or ([built] if built else [])


def _manifest_in(folder: Path) -> Path:
    named = manifests_in(folder)
    if len(named) > 1:
        names = printable(", ".join(path.name for path in named))
        raise UsageError(f"{printable(str(folder))} holds several manifests: {names}.", "Give the path of one.")
    if named:
        return named[0]
    raise UsageError(
        f"{printable(str(folder))} holds no {TEMPLATE_NAME} or {MANIFEST_NAME}.",
        "Give the path of the project's folder or of its manifest; `coworld-author new` starts a project.",
    )


def _first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if os.path.isfile(folder / name)), None)


def _is_project(folder: Path) -> bool:
    return _first_file(folder, (TEMPLATE_NAME, SETTINGS_NAME, *_COMPOSE_NAMES)) is not None
