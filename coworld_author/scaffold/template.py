"""Renders the game template. `templates/game/README.md` has its conventions."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from coworld_author._version import __version__
from coworld_author.resources import resource_folder
from coworld_author.scaffold.choices import Choices
from coworld_author.scaffold.lock import LOCK, Lock, hash_of

if TYPE_CHECKING:
    import jinja2

WORKFLOW = PurePosixPath(".github/workflows/coworld.yml")
_AUTHORS = {
    "README.md",
    "coworld_manifest_template.json",
    "coworld-author.toml",
    "requirements.txt",
    "docs/design.md",
    "docs/views_and_actions.md",
    "tests/test_rules.py",
}


def is_authors(path: PurePosixPath) -> bool:
    """Whether the file is written once, and is then the author's alone."""
    return str(path) in _AUTHORS or path.parts[0] == "game"


def environment() -> "jinja2.Environment":
    return _environment(resource_folder("templates") / "game" / "parts")


def compiled(text: str) -> "jinja2.Template":
    return _compiled(environment(), text)


@lru_cache(maxsize=64)  # Compiling is nearly all the cost of rendering.
def _compiled(jinja: "jinja2.Environment", text: str) -> "jinja2.Template":
    return jinja.from_string(text)


@lru_cache(maxsize=2)
def _environment(parts: Path) -> "jinja2.Environment":
    import jinja2  # `validate` reads the digest, and need not pay for this.

    # Nothing rendered here is HTML, and text that the author typed goes through `tojson`.
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(parts),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.policies["json.dumps_kwargs"] = {"sort_keys": False}
    made.globals["tool_version"] = __version__
    made.filters["rendered"] = jinja2.pass_context(lambda context, path: context["rendered"](path))
    return made


def title_of(name: str) -> str:
    return " ".join(word.capitalize() for word in name.replace("_", "-").split("-"))


def render_project(chosen: Choices) -> dict[PurePosixPath, str]:
    """Every file of a new project, with its lock."""
    files = render_files(chosen)
    return {LOCK: lock_for(chosen, files).text(), **files}


def render_plumbing(chosen: Choices) -> dict[PurePosixPath, str]:
    return render_files(chosen, lambda path: not is_authors(path))


def render_files(
    chosen: Choices, is_wanted: Callable[[PurePosixPath], bool] = lambda path: True
) -> dict[PurePosixPath, str]:
    sources = _layers(chosen)
    variables = asdict(chosen) | {
        "title": title_of(chosen.name),
        "game_hosted": chosen.player_runtime == "game-hosted",
    }

    def rendered(path: str | PurePosixPath) -> str:
        source = sources[PurePosixPath(path)]
        text = source.read_text(encoding="utf-8")
        if source.suffix != ".j2":
            return text
        text = compiled(text).render(variables, rendered=rendered)
        return _json_text(json.loads(text)) if source.name.endswith(".json.j2") else text

    # A template that renders to nothing is a file that this project has no use for.
    return {path: text for path in sorted(sources) if is_wanted(path) and (text := rendered(path))}


def lock_for(chosen: Choices, files: Mapping[PurePosixPath, str]) -> Lock:
    return Lock(chosen, {path: hash_of(text) for path, text in files.items()}, template_digest(chosen))


def template_digest(chosen: Choices) -> str:
    used = sorted([*_layers(chosen).items(), *_sources("parts").items()])
    return hash_of(json.dumps([(str(path), source.read_text(encoding="utf-8")) for path, source in used]))


def _layers(chosen: Choices) -> dict[PurePosixPath, Path]:
    return _sources("common") | _sources(chosen.player_runtime) | _sources(chosen.kind)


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
