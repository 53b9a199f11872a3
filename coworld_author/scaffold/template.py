"""Renders the game template. `templates/game/README.md` has its conventions."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import jinja2

from coworld_author._version import __version__
from coworld_author.resources import resource_folder
from coworld_author.scaffold.choices import Choices

LOCK = PurePosixPath(".coworld-author.lock")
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


def environment() -> jinja2.Environment:
    # Nothing rendered here is HTML, and text that the author typed goes through `tojson`.
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resource_folder("templates") / "game" / "parts"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return made


def render_project(chosen: Choices) -> dict[PurePosixPath, str]:
    sources = _sources("common") | _sources(chosen.player_runtime) | _sources(chosen.kind)
    variables = asdict(chosen) | {
        "title": " ".join(word.capitalize() for word in chosen.name.replace("_", "-").split("-")),
        "seats": chosen.most if chosen.fewest == chosen.most else f"{chosen.fewest} to {chosen.most}",
        "game_hosted": chosen.player_runtime == "game-hosted",
    }
    jinja = environment()

    def rendered(path: str | PurePosixPath) -> str:
        source = sources[PurePosixPath(path)]
        text = source.read_text(encoding="utf-8")
        if source.suffix != ".j2":
            return text
        text = jinja.from_string(text).render(variables)
        return _json_text(json.loads(text)) if source.name.endswith(".json.j2") else text

    jinja.filters["rendered"] = rendered
    files = {path: rendered(path) for path in sorted(sources)}
    # The digest tells apart templates that were changed between releases.
    used = sorted([*sources.items(), *_sources("parts").items()])
    template = json.dumps([(str(path), source.read_text(encoding="utf-8")) for path, source in used])
    lock = {
        "format": 1,
        "template": {"version": __version__, "sha256": hashlib.sha256(template.encode()).hexdigest()},
        "answers": {
            "name": chosen.name,
            "owner": chosen.owner,
            "kind": chosen.kind,
            "player_runtime": chosen.player_runtime,
            "seats": f"{chosen.fewest}-{chosen.most}",
        },
        "files": {str(path): hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()},
    }
    return {LOCK: _json_text(lock), **files}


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
