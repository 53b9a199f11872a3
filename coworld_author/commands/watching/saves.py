"""Tells the author's saves from what the build and the game write into the project.

The system does not say who wrote a file. But the project's own programs can write to it only during the build, and
during play if they run as local processes. Any other change is the author's. Within those times, a file is taken for
output if it is new, or if it changes at about the same moment in three rounds in a row.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_author.commands.watching.files import Change

_ROUNDS_IN_A_ROW = 3
_SAME_MOMENT_SECONDS = 1.0
_SAME_MOMENT_SHARE = 0.2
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
        self._outputs, self._written = set[Path](), set[Path]()
        self._moments: dict[Path, list[float]] = {}

    def note_run(self, times: RunTimes) -> None:
        self._runs = [*self._runs[-_RUNS_REMEMBERED:], times]

    def end_round(self, *, whole: bool) -> None:
        """What a whole round did not write is no longer taken for output."""
        self._moments = {path: moments for path, moments in self._moments.items() if path in self._written}
        if whole:
            self._outputs &= self._written
        self._written = set()

    def among(self, changes: Sequence[Change], vital: Collection[Path]) -> list[Path]:
        """The files whose change calls for a new round."""
        return [change.path for change in changes if self._is_a_save(change, change.path in vital)]

    def _is_a_save(self, change: Change, is_vital: bool) -> bool:
        path = change.path
        run = next((run for run in self._runs if run.began <= change.at <= run.ended), None)
        if run and change.kind == "touched":
            self._written.add(path)
            return False
        if run is None or change.at > run.contained or is_vital:
            if change.kind == "deleted" and path in self._outputs:
                return False
            self._outputs.discard(path)
            return True
        if path not in self._written:
            self._written.add(path)
            self._moments.setdefault(path, []).append(change.at - run.began)
        if path in self._outputs:
            return False
        if change.kind != "added" and not _is_regular(self._moments.get(path, [])):
            return True
        self._outputs.add(path)
        if (family := (path.parent, path.suffix)) not in self._told:
            self._told.add(family)
            self._tell(path)
        return False


def _is_regular(moments: list[float]) -> bool:
    last = moments[-_ROUNDS_IN_A_ROW:]
    if len(last) < _ROUNDS_IN_A_ROW:
        return False
    return max(last) - min(last) <= _SAME_MOMENT_SECONDS + _SAME_MOMENT_SHARE * max(last)
