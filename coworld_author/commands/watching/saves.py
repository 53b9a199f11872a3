"""Tells the author's saves from what the build and the game write into the project.

The system does not say who wrote a file. But the project's own programs can write to it only during the build, and
during play if they run as local processes. Any other change is the author's. Within those times, a file is taken for
output if new ones like it come in two rounds in a row, or if it changes at about the same moment in several. An editor
that saves by itself is as regular as that, so those rounds are put off: its saves then fall between runs, and a
program's cannot.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_author.commands.watching.files import Change

_ROUNDS_IN_A_ROW = 3
_ROUNDS_FOR_A_SOURCE = 7
# Not those of a viewer, which is what a build usually writes.
_CODE = {".py", ".nim", ".rs", ".go", ".ts", ".c", ".cc", ".cpp", ".h", ".java", ".kt", ".cs", ".rb", ".lua", ".zig"}
_SAME_MOMENT_SECONDS = 1.0
_SAME_MOMENT_SHARE = 0.2
_QUIET_SECONDS = 0.3
_LONGEST_DELAY_SECONDS = 5.0
_RUNS_REMEMBERED = 4


@dataclass
class RunTimes:
    """One run, on the clock that files are stamped with."""

    began: float
    contained: float = math.inf
    """From then on its programs were in containers."""
    ended: float = math.inf


class Saves:
    def __init__(self, tell: Callable[[Path], None]) -> None:
        """`tell` is called with a file that is taken for output, once for each folder and suffix."""
        self._tell, self._told = tell, set[tuple[Path, str]]()
        self._runs: list[RunTimes] = []
        self._authors, self._outputs, self._written = set[Path](), set[Path](), set[Path]()
        self._moments: dict[Path, list[float]] = {}
        """For each file, how far into a run it first changed, in each of the last rounds."""

    def note_run(self, times: RunTimes) -> None:
        self._runs = [*self._runs[-_RUNS_REMEMBERED:], times]

    def end_round(self, *, played: bool) -> None:
        """What a round did not write, though it played to its end, is no longer taken for output."""
        self._moments = {path: moments for path, moments in self._moments.items() if path in self._written}
        if played:
            self._outputs &= self._written
        self._written = set()

    @property
    def quiet_seconds(self) -> float:
        """How long nothing must be saved before the next round begins."""
        rhythms = [each[-1] for path, each in self._moments.items() if path not in self._outputs and _alike(each, 2)]
        return min(max(rhythms) + _SAME_MOMENT_SECONDS, _LONGEST_DELAY_SECONDS) if rhythms else _QUIET_SECONDS

    def among(self, changes: Sequence[Change], vital: Collection[Path]) -> list[Path]:
        """The files whose change calls for a new round."""
        return [change.path for change in changes if self._is_a_save(change, change.path in vital)]

    def _is_a_save(self, change: Change, is_vital: bool) -> bool:
        path = change.path
        run = next((run for run in self._runs if run.began <= change.at <= run.ended), None)
        if run and change.kind == "touched":
            self._written.add(path)
            return False
        if run and change.at <= run.contained and not is_vital:
            return not self._is_output(change, change.at - run.began)
        if change.kind == "deleted" and path in self._outputs:
            return False
        self._authors.add(path)
        self._outputs.discard(path)
        self._moments.pop(path, None)
        return True

    def _is_output(self, change: Change, moment: float) -> bool:
        path = change.path
        is_source = path in self._authors or path.suffix in _CODE
        # A program may give its files new names each time, so new files are counted by their suffix.
        counted = Path(f"*{path.suffix}") if change.kind == "added" and path not in self._outputs else path
        for each in {path, counted} - self._written:
            self._moments.setdefault(each, []).append(moment)
        self._written |= {path, counted}
        if path in self._outputs:
            return True
        moments = self._moments.get(counted, [])
        if change.kind == "added" and not is_source:
            is_regular = len(moments) > 1
        else:
            is_regular = _alike(moments, _ROUNDS_FOR_A_SOURCE if is_source else _ROUNDS_IN_A_ROW)
        if not is_regular and counted not in self._outputs:
            return False
        self._outputs |= {path, counted}
        if (family := (path.parent, path.suffix)) not in self._told:
            self._told.add(family)
            self._tell(path)
        return True


def _alike(moments: list[float], count: int) -> bool:
    """Whether there are that many, and the last of them are about the same."""
    last = moments[-min(count, _ROUNDS_IN_A_ROW) :]
    return len(moments) >= count and max(last) - min(last) <= _SAME_MOMENT_SECONDS + _SAME_MOMENT_SHARE * max(last)
