"""What the engine has, and whether the official CLI can push from it."""

import tarfile
import tempfile
from pathlib import Path

from coworld_author.build.commands import Commands

CANNOT_PUSH = "This engine's `docker save` writes no index.json, without which the official CLI cannot push an image."
CANNOT_PUSH_REMEDY = "Release from Docker 25 or later, as on a GitHub runner."


def image_id(reference: str, commands: Commands) -> str | None:
    answer = commands.ask(["docker", "image", "inspect", "--format", "{{.Id}}", "--", reference])
    return answer.output if answer.code == 0 else None


def writes_an_index(commands: Commands) -> bool | None:
    """Tried with an empty image, since engines that are not Docker number their versions as they like.

    None when the engine would not make one.
    """
    with tempfile.TemporaryDirectory() as scratch:
        empty, saved = Path(scratch, "empty.tar"), Path(scratch, "saved.tar")
        tarfile.open(empty, "w").close()
        made = commands.ask(["docker", "image", "import", str(empty)])
        if made.code != 0:
            return None
        try:
            if commands.ask(["docker", "image", "save", "--output", str(saved), made.output]).code != 0:
                return None
        finally:
            commands.ask(["docker", "image", "rm", made.output])
        with tarfile.open(saved) as archive:
            return "index.json" in archive.getnames()
