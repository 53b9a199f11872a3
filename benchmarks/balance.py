"""How fast `balance` plays a fresh scaffold headless. Each time is that of a whole command, its start included."""

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import OURS, Figure, timed
from coworld_author.scaffold.project import new_project

_SERVED, _FEW, _MANY, _ROUNDS = 24, 5000, 50_000, 3
_BARE_LOOP = """
import sys
from game.baseline import act
from game.rules import Game

for seed in range(int(sys.argv[1])):
    game = Game(4, seed, {"turns": 30})
    while movers := game.to_move():
        game.step({seat: game.validate(seat, act(game.observe(seat))) for seat in movers})
    game.scores()
"""


def measure(folder: Path) -> Iterator[Figure]:
    new_project(project := folder / "game", seats="4")
    locally = ["--runtime", "process", "--format", "json"]

    def study(episodes: int, number: int) -> tuple[float, float]:
        """With the baseline in every seat, as the others have it: an idle seat would cost nothing."""
        options = ["-n", str(episodes), "--select", "balance.episodes", "-o", folder / f"{episodes}-{number}"]
        timing = timed([OURS, "balance", project, *options, *locally], folder)
        assert json.loads(timing.stdout)["balance"]["headless_episodes"] == episodes
        return timing.seconds, timing.peak_mib

    rounds = []
    for number in range(_ROUNDS):
        serve = [OURS, "run", project, "--variant", "standard", "-n", str(_SERVED), "-o", folder / "run", *locally]
        served, bare = timed(serve, folder), timed([sys.executable, "-c", _BARE_LOOP, str(_MANY)], project)
        rounds.append((_SERVED / served.seconds, _MANY / bare.seconds, *study(_FEW, number), *study(_MANY, number)))
    served_rate, bare_rate, few, few_mib, many, many_mib = map(statistics.median, zip(*rounds, strict=True))
    rate = _MANY / many
    for name, theirs, goal in (
        ("`run --runtime process`", served_rate, 200),
        ("a bare loop on one core", bare_rate, 0.5),
    ):
        detail = f"{rate:,.0f} a second against {theirs:,.1f}; median of {_ROUNDS}"
        yield Figure(f"Episodes a second, `balance` headless / {name}", rate / theirs, goal, "", detail, True)
    yield Figure(
        f"`balance` of {_MANY:,} episodes / of {_FEW:,}", many / few, 11, detail=f"{many:.1f} s against {few:.1f} s"
    )
    yield Figure(
        f"Peak memory of `balance`, {_MANY:,} episodes", many_mib, 150, " MiB", f"{few_mib:.1f} MiB for {_FEW:,}"
    )
