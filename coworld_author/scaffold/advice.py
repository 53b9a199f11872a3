"""What an upgrade leaves for the author to do, because it is in their own files or is their decision."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from coworld_author.manifest.seats import declared
from coworld_author.manifest.source import TEMPLATE_NAME
from coworld_author.scaffold.changes import Step
from coworld_author.scaffold.choices import Choices
from coworld_author.scaffold.installation import requirement_note
from coworld_author.scaffold.origin import read_manifest, read_text
from coworld_author.scaffold.template import WORKFLOW

_COUNTS_FROM_ONE = re.compile(r"\b(?:seat|slot|me) ?\+ ?1\b")
_VISIBILITY = "--visibility"
_RELEASE = "coworld-author release"


def left_to_the_author(folder: Path, steps: Sequence[Step], template: Mapping[PurePosixPath, str]) -> Iterator[str]:
    """Call it before anything is written: it compares each file with what it will be."""
    after = {str(step.path): step.text for step in steps if step.text is not None and not step.is_aside}
    before = {path: read_text(folder / path) or "" for path in after}

    def gains(path: str, words: str) -> bool:
        return path in after and words in after[path] and words not in before[path]

    if any(path.startswith("docs/") for path in after):
        yield "Run `python tools/sync_docs.py`, which copies the new protocol pages into the manifest template."
    if _COUNTS_FROM_ONE.search(before.get("plumbing/web/stage.js", "")):
        yield from _seat_numbers(folder)
    if gains(str(WORKFLOW), _VISIBILITY):
        yield (
            f"The workflow now uploads with `{_VISIBILITY} private`. If your Coworld is public, or is to be, change "
            f"that in {WORKFLOW} before the next tag."
        )
    if gains(str(WORKFLOW), _RELEASE):
        yield (
            f"A tag now runs `{_RELEASE}`, which also uploads the baselines and plays hosted episodes. Those spend "
            f"credits: add `--episodes 0` in {WORKFLOW} to play none. COWORLD_BASELINE_POLICY is no longer read."
        )
    if gains("Dockerfile", "requirements.txt"):
        yield "The image and CI now install requirements.txt. List there what the game needs to run, and nothing else."
    config = declared(read_manifest(folder), "game", "config_schema", "properties")
    is_offered = "num_agents" in template[PurePosixPath(TEMPLATE_NAME)]
    if "plumbing/config.py" in after and is_offered and isinstance(config, dict) and "num_agents" not in config:
        yield (
            f"Optional: in {TEMPLATE_NAME}, add the integer `num_agents` to game.config_schema, and give each "
            "game_config its number of seats under that key. A new project has it."
        )


def about_the_requirement(before: Choices, after: Choices, steps: Sequence[Step]) -> Iterator[str]:
    if not any(step.path == WORKFLOW and step.text is not None for step in steps):
        return
    if after.requirement and not before.requirement:
        yield (
            "The workflow now installs the coworld-author that upgraded it. If you set the variable "
            "COWORLD_AUTHOR_REQUIREMENT on GitHub, delete it: it overrides that."
        )
    elif before.requirement and not after.requirement:
        yield requirement_note("")
    elif not after.requirement:
        yield "On GitHub, point the variable COWORLD_AUTHOR_REQUIREMENT at the coworld-author that ran this upgrade."


def _seat_numbers(folder: Path) -> Iterator[str]:
    lines = (read_text(folder / "game/draw.js") or "").split("\n")
    found = [(number, match[0]) for number, line in enumerate(lines, 1) if (match := _COUNTS_FROM_ONE.search(line))]
    if found:
        places = ", ".join(f"line {number} has `{words}`" for number, words in found[:5])
        yield f"Pages now number seats from 0, as views do. In game/draw.js, {places}: drop the `+ 1` where it shows."
