"""The whole of `certify` on Paint Arena's stock fixture, beside the official tool's single episode."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import OURS, Figure, build, compare, official_certify, official_python
from tests.support.paint_arena import copy_paint_arena


def measure(folder: Path) -> Iterator[Figure]:
    arena = build(copy_paint_arena(official_python(), folder / "arena"))
    ours = [OURS, "certify", arena, "--format", "json", "-o", folder / "out"]
    ratio, run = compare("Whole `certify` / official, Paint Arena", 2, ours, official_certify(arena), folder, pairs=3)
    yield ratio
    unchecked = [check["id"] for check in json.loads(run.stdout)["checks"] if check["status"] == "unchecked"]
    yield Figure("Checks left unchecked in that run", len(unchecked), 0, detail=", ".join(unchecked))
