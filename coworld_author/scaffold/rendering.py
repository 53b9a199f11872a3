"""Turns the template's folders into a project's files, in memory. `templates/game/README.md` has the conventions."""

import json
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import jinja2

from coworld_author.resources import resource_folder
from coworld_author.scaffold.choices import Choices


def render_project(choices: Choices) -> dict[PurePosixPath, str]:
    sources = _sources("common") | _sources(choices.player_runtime)
    variables = asdict(choices) | {
        "title": " ".join(word.capitalize() for word in choices.name.replace("_", "-").split("-")),
        "seats": choices.most if choices.fewest == choices.most else f"{choices.fewest} to {choices.most}",
        "game_hosted": choices.player_runtime == "game-hosted",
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
        # Laid out as the project's tools/sync_docs.py writes it, so that its first run changes nothing.
        is_json = source.name.endswith(".json.j2")
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False) + "\n" if is_json else text

    environment.filters["rendered"] = rendered
    return {path: rendered(path) for path in sorted(sources)}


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
