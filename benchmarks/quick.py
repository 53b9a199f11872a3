"""`certify --quick` beside the official `coworld certify`, on the same built manifest."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import OURS, Figure, build, compare, official_certify, official_python, timed
from tests.support.paint_arena import copy_paint_arena
from tests.support.specimen import config, write_project


def measure(folder: Path) -> Iterator[Figure]:
    arena = build(copy_paint_arena(official_python(), folder / "arena", max_ticks=10, tick_rate=60))
    crowd = build(_specimen(folder / "crowd", "", seats=16))
    for name, manifest, goal in (("Paint Arena at 10 ticks", arena, 0.75), ("16 seats", crowd, 0.65)):
        ours = [OURS, "certify", manifest, "--quick", "-o", folder / "out"]
        ratio, run = compare(f"`certify --quick` / official, {name}", goal, ours, official_certify(manifest), folder)
        yield ratio
        yield Figure(f"Peak memory of `certify --quick`, {name}", run.peak_mib, 100, " MiB")

    crashing = build(_specimen(folder / "crashing", "player-crashes", seats=2))
    timed([OURS, "certify", crashing, "--quick", "-o", folder / "out"], folder, exit_codes=[1])
    record = json.loads((folder / "out/episodes/smoke/episode.json").read_text())
    seconds = record["seconds"] - record["seats"][1]["program"]["exited_at"]
    yield Figure("From a player's crash until every container has stopped", seconds, 2, " s")


def _specimen(project: Path, switches: str, seats: int) -> Path:
    def edit(manifest: dict) -> None:
        manifest["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = 16
        manifest["game"]["replay_viewer"] = {"bundle": "viewer"}
        manifest["certification"] = {"game_config": config(seats), "players": [{"player_id": "baseline"}] * seats}

    write_project(project, switches, edit=edit)
    hook = project / "tools/build_replay_viewer.sh"
    hook.parent.mkdir()
    hook.write_text('#!/bin/sh\nmkdir -p "$1"\necho "<p>Replay</p>" >"$1/index.html"\n')
    hook.chmod(0o755)
    return project
