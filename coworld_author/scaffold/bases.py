"""The plumbing of every template that was ever shipped. A lock holds only hashes, and a merge needs the base's text.

`templates/bases/` has one snapshot for each template, oldest first. It lists the files of each kind of project by
hash, and holds the texts that no earlier snapshot does. `python -m coworld_author.scaffold.bases` adds today's.
"""

import gzip
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path, PurePosixPath

from coworld_author._version import __version__
from coworld_author.resources import resource_folder
from coworld_author.scaffold.choices import KINDS, PLAYER_RUNTIMES, Choices
from coworld_author.scaffold.lock import hash_of
from coworld_author.scaffold.template import render_plumbing, title_of

# Stored texts have this name, its title and this requirement where a project has its own.
STAND_IN = Choices("stand-in-name-of-a-game", "nobody", "platform-hosted", 2, 4, requirement="a stand-in requirement")


@dataclass(frozen=True)
class Plumbing:
    """The files that are not the author's, as one template wrote them for one kind and player runtime."""

    version: str
    kind: str
    player_runtime: str
    files: Mapping[PurePosixPath, str]

    def written_for(self, chosen: Choices) -> dict[PurePosixPath, str]:
        def filled(text: str) -> str:
            text = text.replace(STAND_IN.name, chosen.name).replace(title_of(STAND_IN.name), title_of(chosen.name))
            return text.replace(STAND_IN.requirement, chosen.requirement)

        return {path: filled(text) for path, text in self.files.items()}


class Bases:
    def __init__(self) -> None:
        self._folder = resource_folder("templates") / "bases"

    @property
    def shipped(self) -> tuple[Plumbing, ...]:
        """Oldest first."""
        return _read(self._snapshots())

    def by_hash(self, chosen: Choices) -> dict[str, str]:
        """Every text that any template would have given this project, oldest first."""
        texts = dict.fromkeys(text for plumbing in self.shipped for text in plumbing.written_for(chosen).values())
        return {hash_of(text): text for text in texts}

    def add(self, projects: list[Plumbing]) -> Path | None:
        """Write a snapshot, unless all of it is there already."""
        if all(project in self.shipped for project in projects):
            return None
        known = self.by_hash(STAND_IN)
        texts = {hash_of(text): text for project in projects for text in project.files.values()}
        snapshot = {
            "version": projects[0].version,
            "projects": [
                {
                    "kind": project.kind,
                    "player_runtime": project.player_runtime,
                    "files": {str(path): hash_of(text) for path, text in project.files.items()},
                }
                for project in projects
            ],
            "texts": {saved: text for saved, text in texts.items() if saved not in known},
        }
        text = json.dumps(snapshot, indent=1)
        # With the digest in its name, two branches never add the same file.
        file = self._folder / f"{len(self._snapshots()) + 1:03}-{hash_of(text)[:8]}.json.gz"
        file.write_bytes(gzip.compress(text.encode(), mtime=0))
        return file

    def _snapshots(self) -> tuple[Path, ...]:
        return tuple(sorted(self._folder.glob("*.json.gz")))


@lru_cache(maxsize=2)  # A snapshot never changes.
def _read(snapshots: tuple[Path, ...]) -> tuple[Plumbing, ...]:
    texts: dict[str, str] = {}
    found = []
    for file in snapshots:
        snapshot = json.loads(gzip.decompress(file.read_bytes()))
        texts |= snapshot["texts"]
        for project in snapshot["projects"]:
            files = {PurePosixPath(path): texts[saved] for path, saved in project["files"].items()}
            found.append(Plumbing(snapshot["version"], project["kind"], project["player_runtime"], files))
    return tuple(found)


def todays_plumbing() -> Iterator[Plumbing]:
    for kind, runtime in product(KINDS, PLAYER_RUNTIMES):
        files = render_plumbing(replace(STAND_IN, kind=kind, player_runtime=runtime))
        yield Plumbing(__version__, kind, runtime, files)


if __name__ == "__main__":
    print(Bases().add(list(todays_plumbing())) or "Today's template is stored already.")
