"""The author's quickest check of a fresh scaffold, beside the official `coworld certify` on its built manifest."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import OURS, Figure, build, compare, official_certify
from coworld_author.scaffold.choices import PLAYER_RUNTIMES
from coworld_author.scaffold.project import new_project


def measure(folder: Path) -> Iterator[Figure]:
    for player_runtime in PLAYER_RUNTIMES:
        project = folder / player_runtime
        new_project(project, player_runtime=player_runtime)
        ours = [OURS, "certify", project, "--quick", "--runtime", "process", "-o", folder / "out"]
        name = f"`certify --quick --runtime process` / official, a fresh {player_runtime} scaffold"
        yield compare(name, 0.35, ours, official_certify(build(project)), folder)[0]
