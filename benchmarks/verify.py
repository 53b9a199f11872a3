"""`verify` on 100 hosted episodes at 50 ms a reply, beside fetching the same URLs one by one."""

import http.client
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.timing import OURS, Figure, timed
from tests.hosted.observatory import COW, TOKEN, Observatory
from tests.hosted.played import Played

EPISODES = 100
RUNS = 3


def measure(folder: Path) -> Iterator[Figure]:
    observatory = Observatory(Played.play(folder / "played"))
    try:
        request = observatory.add_request(episodes=EPISODES)
        observatory.api.delay = 0.05
        # The viewer takes as long for one episode as for a hundred, and fetching alone has no counterpart to it.
        command = [
            OURS,
            "verify",
            COW,
            "--request",
            request.id,
            "--server",
            observatory.url,
            "--ignore",
            "hosted.viewer",
        ]
        runs = []
        for number in range(RUNS):
            observatory.api.calls.clear()
            with patch.dict(os.environ, COWORLD_AUTHOR_TOKEN=TOKEN):
                runs.append(timed([*command, "-o", folder / f"out-{number}"], folder))
            assert f"{EPISODES} episodes of variant standard completed" in runs[-1].stdout
        targets = [call.target for call in observatory.api.called("^GET")]
        ours, serial = statistics.median(run.seconds for run in runs), _one_by_one(observatory, targets)
    finally:
        observatory.close()
    detail = (
        f"{ours:.1f} s, judging included, against {serial:.1f} s for the same {len(targets)} GETs; median of {RUNS}"
    )
    yield Figure(f"`verify` / fetching one by one, {EPISODES} episodes", ours / serial, 0.25, detail=detail)
    yield Figure(f"Peak memory of `verify`, {EPISODES} episodes", max(run.peak_mib for run in runs), 150, " MiB")


def _one_by_one(observatory: Observatory, targets: list[str]) -> float:
    connection = http.client.HTTPConnection(*observatory.api.server_address)
    began = time.perf_counter()
    for target in targets:
        connection.request("GET", target, headers={"Authorization": f"Bearer {TOKEN}"})
        connection.getresponse().read()
    connection.close()
    return time.perf_counter() - began
