"""What the browser checks add to a whole certification of the example game."""

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import OURS, Figure, timed
from coworld_author.judge.registry import checks_for

EXAMPLE = Path(__file__).parents[1] / "example_game"
PAIRS = 3


def measure(folder: Path) -> Iterator[Figure]:
    in_a_browser = [check.id for check in checks_for("certify") if "browser" in check.needs]
    whole = [OURS, "certify", EXAMPLE, "--format", "json", "-o", folder / "out"]
    without = [*whole, *(f"--ignore={check_id}" for check_id in in_a_browser)]
    # The first run builds the image.
    for check in json.loads(timed(whole, folder).stdout)["checks"]:
        if check["id"] in in_a_browser and check["status"] == "unchecked":
            sys.exit(f"{check['id']} is unchecked, so there is nothing to time: {check['reason']}")
    runs = [(timed(whole, folder).seconds, timed(without, folder).seconds) for _ in range(PAIRS)]
    added = [longer - shorter for longer, shorter in runs]
    medians = [statistics.median(run[side] for run in runs) for side in (0, 1)]
    detail = f"{medians[0]:.1f} s against {medians[1]:.1f} s; {PAIRS} pairs, {min(added):.1f} to {max(added):.1f}"
    yield Figure("Time that the browser adds to `certify example_game`", statistics.median(added), 6, " s", detail)
