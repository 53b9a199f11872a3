"""The harness's peak memory under every stress case at full size, in containers. A wrong verdict stops it."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import docker

from benchmarks.timing import Figure, timed
from tests.stress import cases
from tests.stress.rig import Rig
from tests.support.specimen import SPECIMEN

_GOAL_MIB = 150
_CASES = {
    "1 GB of logs": (cases.flood_of_logs, 1024 * cases.MIB),
    "a 500 MB replay": (cases.huge_replay, 500 * cases.MIB),
    "30,000 frames on each of three sockets": (cases.flood_of_frames, 30_000),
    "32 seats": (cases.many_seats, 32),
    "a game that ignores SIGTERM": (cases.ignored_sigterm,),
    "a container removed in mid-run": (cases.removed_container, "game"),
    "the engine's socket gone in mid-run, then `clean`": (cases.vanished_engine,),
    "a full output disk": (cases.full_disk, "floods-log", "1m"),
    "two runs at once": (cases.two_runs_at_once,),
    "a symbolic link as the replay": (cases.not_a_file, "linked-replay", "replay.present", "symbolic link"),
    "a pipe as the results": (cases.not_a_file, "piped-results", "results.schema", "pipe"),
}


def measure(folder: Path) -> Iterator[Figure]:
    build = ["docker", "build", "-q", "--platform", "linux/amd64", "-t", "coworld-author-specimen", SPECIMEN]
    image = timed(build, folder).stdout.strip()
    with contextlib.closing(docker.from_env()) as engine:
        for name, (case, *arguments) in _CASES.items():
            began = time.perf_counter()
            with Rig(folder / "case", engine, image) as rig:
                ended = case(rig, *arguments)
            detail = f"{ended.report.verdict}, exit {ended.code}, {time.perf_counter() - began:.0f} s, nothing left"
            yield Figure(f"Peak memory, {name}", ended.peak_mib, _GOAL_MIB, " MiB", detail)
            shutil.rmtree(folder / "case")
