"""The whole of `certify`: beside the official tool's single episode, and beside our own first release."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.games import specimen
from benchmarks.timing import OURS, Command, Figure, build, compare, official_certify, official_python
from tests.support.paint_arena import copy_paint_arena
from tests.support.specimen import REPOSITORY

FIRST_RELEASE = "06aefbd"


def measure(folder: Path) -> Iterator[Figure]:
    arena = build(copy_paint_arena(official_python(), folder / "arena"))
    yield from _whole("official, Paint Arena", 1.6, arena, official_certify(arena), folder)
    crowd = build(specimen(folder / "crowd", seats=16))
    first = [*_first_release(folder / "first"), "certify", crowd, "-o", folder / "first-out"]
    yield from _whole(f"commit {FIRST_RELEASE}, 16 seats", 0.5, crowd, first, folder)


def _whole(name: str, goal: float, manifest: Path, theirs: Command, folder: Path) -> Iterator[Figure]:
    ours = [OURS, "certify", manifest, "--format", "json", "-o", folder / "out"]
    # Compiling to bytecode is lost in a run this long, so no pair is spent on it.
    ratio, run = compare(f"Whole `certify` / {name}", goal, ours, theirs, folder, pairs=3, warm_up=0)
    yield ratio
    unchecked = [check["id"] for check in json.loads(run.stdout)["checks"] if check["status"] == "unchecked"]
    yield Figure("Checks left unchecked in one of those runs", len(unchecked), 0, detail=", ".join(unchecked))


def _first_release(folder: Path) -> Command:
    """It runs on this environment's packages, so only our own code differs."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=REPOSITORY, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-m", "coworld_author"]
