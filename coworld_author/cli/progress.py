"""Progress on stderr: a live line on a terminal, plain lines elsewhere."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from coworld_author.harness.events import Progress
from coworld_author.report.untrusted import one_line

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

    from coworld_author.evidence.episode import Episode
    from coworld_author.harness.scenario import Scenario

_SCORES_SHOWN = 8


class PlainProgress(Progress):
    def __init__(self) -> None:
        self.total = self.done = 0

    def say(self, line: str) -> None:
        with contextlib.suppress(OSError):  # A closed terminal must not stop the clearing up.
            click.echo(one_line(line), err=True)

    def planned(self, count: int) -> None:
        self.total += count

    def ended(self, episode: "Episode") -> None:
        self.done += 1
        record, scores = episode.record, episode.scores
        outcome = record.ending.replace("-", " ")
        if scores is not None:
            shown = ", ".join(f"{score:.6g}" for score in scores[:_SCORES_SHOWN])
            outcome = f"scores {shown}{', …' * (len(scores) > _SCORES_SHOWN)}"
        total = max(self.total, self.done)
        self.say(f"[{self.done:{len(str(total))}}/{total}] {record.name:<22} {record.seconds:5.1f} s  {outcome}")


class LiveProgress(PlainProgress):
    def __init__(self, bar: "Bar") -> None:
        super().__init__()
        self._bar, self._task = bar, bar.add_task("Preparing", total=None)
        self._playing: list[str] = []

    def say(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self._bar.console.out(one_line(line), highlight=False)

    def began(self, scenario: "Scenario") -> None:
        self._playing.append(scenario.name)
        self._redraw()

    def ended(self, episode: "Episode") -> None:
        super().ended(episode)
        with contextlib.suppress(ValueError):
            self._playing.remove(episode.name)
        self._redraw()

    def _redraw(self) -> None:
        shown = ", ".join(self._playing[:3]) + (f" and {len(self._playing) - 3} more" if self._playing[3:] else "")
        description = f"Playing {shown}" if shown else "Working"
        self._bar.update(self._task, description=description, completed=self.done, total=self.total or None)


@contextlib.contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield PlainProgress()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(finished_text=" "),
        progress.BarColumn(bar_width=16),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield LiveProgress(bar)
    click.echo(err=True)
