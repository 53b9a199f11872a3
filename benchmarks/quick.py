"""`certify --quick` beside the official `coworld certify`, on the same built manifest."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.games import specimen
from benchmarks.timing import OURS, Figure, build, compare, official_certify, official_python, timed
from tests.support.paint_arena import copy_paint_arena


def measure(folder: Path) -> Iterator[Figure]:
    arena = build(copy_paint_arena(official_python(), folder / "arena", max_ticks=10, tick_rate=60))
    crowd = build(specimen(folder / "crowd", seats=16))
    for name, manifest, goal in (("Paint Arena at 10 ticks", arena, 0.65), ("16 seats", crowd, 0.55)):
        ours = [OURS, "certify", manifest, "--quick", "-o", folder / "out"]
        ratio, run = compare(f"`certify --quick` / official, {name}", goal, ours, official_certify(manifest), folder)
        yield ratio
        yield Figure(f"Peak memory of `certify --quick`, {name}", run.peak_mib, 100, " MiB")

    crashing = build(specimen(folder / "crashing", "player-crashes", seats=2))
    timed([OURS, "certify", crashing, "--quick", "-o", folder / "out"], folder, exit_codes=[1])
    record = json.loads((folder / "out/episodes/smoke/episode.json").read_text())
    seconds = record["seconds"] - record["seats"][1]["program"]["exited_at"]
    yield Figure("From a player's crash until every container has stopped", seconds, 2, " s")
