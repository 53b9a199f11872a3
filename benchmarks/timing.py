"""Times whole commands, pair by pair."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

OURS = Path(sys.executable).with_name("coworld-author")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    goal: float
    unit: str = ""
    detail: str = ""
    more_is_better: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.goal if self.more_is_better else self.value <= self.goal

    def row(self) -> str:
        cells = (self.name, f"{self.value:.3g}{self.unit}", f"{self.goal:g}{self.unit}", "yes" if self.met else "NO")
        return f"| {' | '.join(cells)} | {self.detail} |"


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float
    stdout: str


def official_python() -> Path:
    python = os.environ.get("COWORLD_ORACLE_PYTHON")
    if not python:
        sys.exit("Set COWORLD_ORACLE_PYTHON to the interpreter of an environment that has the `coworld` package.")
    return Path(python)


def official(*arguments: str | Path) -> Command:
    return [official_python().with_name("coworld"), *arguments]


def official_certify(manifest: Path) -> Command:
    return official("certify", manifest, "--no-open-report", "--server", "http://127.0.0.1:9")


def timed(command: Command, cwd: Path, exit_codes: Sequence[int] = (0,)) -> Timing:
    """The peak is that of the command's largest process, or on Linux our own if higher. Containers are not counted."""
    # Both tools run from bytecode, as they do once installed; the first pair of a comparison compiles it.
    env = {**os.environ, "COWORLD_AGENT_GUIDANCE": "0", "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode not in exit_codes:
            sys.exit(f"{command} exited with {process.returncode}:\n{out.read()}{errors.read()}")
        return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), out.read())


def build(project: Path) -> Path:
    return Path(timed([OURS, "build", project, "--version", "1.0.0"], project).stdout.strip())


def compare(
    name: str, goal: float, ours: Command, theirs: Command, cwd: Path, pairs: int = 5, warm_up: int = 1
) -> tuple[Figure, Timing]:
    """Return the median ratio, and our run with the highest peak. The pairs that warm caches are not counted."""
    runs = [(timed(ours, cwd), timed(theirs, cwd)) for _ in range(warm_up + pairs)][warm_up:]
    ratios = [mine.seconds / other.seconds for mine, other in runs]
    medians = [statistics.median(run[side].seconds for run in runs) for side in (0, 1)]
    detail = f"{medians[0]:.2f} s against {medians[1]:.2f} s; {pairs} pairs, {min(ratios):.2f} to {max(ratios):.2f}"
    hungriest = max((mine for mine, _ in runs), key=lambda run: run.peak_mib)
    return Figure(name, statistics.median(ratios), goal, detail=detail), hungriest
