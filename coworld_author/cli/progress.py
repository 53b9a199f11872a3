"""Progress on stderr: a live line on a terminal, plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from coworld_author.harness.events import (
    Began,
    Cancelled,
    Ended,
    Event,
    Found,
    Listener,
    Planned,
    Retracted,
    Said,
    Studied,
)
from coworld_author.manifest.text import some_of
from coworld_author.report.untrusted import one_line

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

    from coworld_author.evidence.episode import Episode

_SCORES_SHOWN = 8
_STUDY_LINE_SECONDS = 10


class PlainProgress:
    def __init__(self) -> None:
        self.total = self.done = 0
        self._study_told_at = time.monotonic()

    def say(self, line: str) -> None:
        with contextlib.suppress(OSError):  # A closed terminal must not stop the clearing up.
            click.echo(one_line(line), err=True)

    def __call__(self, event: Event) -> None:
        match event:
            case Said(line):
                self.say(line)
            case Planned(count):
                self.total += count
            case Cancelled():
                self.total -= 1
            case Ended(episode):
                self._ended(episode)
            case Found():
                self.say(f"Found so far: {_finding_line(event)}")
            case Retracted():
                self.say(f"Withdrawn, now that all the evidence is in: {_finding_line(event)}")
            case Studied():
                self._studied(event)

    def _studied(self, event: Studied) -> None:
        if event.open_matches and time.monotonic() - self._study_told_at > _STUDY_LINE_SECONDS:
            self._study_told_at = time.monotonic()
            self.say(_study_line(event))

    def _ended(self, episode: "Episode") -> None:
        self.done += 1
        record, scores = episode.record, episode.scores
        outcome = record.ending.replace("-", " ")
        if scores is not None:
            shown = ", ".join(f"{score:.6g}" for score in scores[:_SCORES_SHOWN])
            outcome = f"scores {shown}{', …' if scores[_SCORES_SHOWN:] else ''}"
        total = max(self.total, self.done)
        self.say(f"[{self.done:{len(str(total))}}/{total}] {record.name:<22} {record.seconds:5.1f} s  {outcome}")


def _finding_line(event: Found | Retracted) -> str:
    """The report has the rest: the exhibits and the fix."""
    finding = event.finding
    place = f" at {finding.location.position}" if finding.location else ""
    if finding.episode:
        place = f" in episode {finding.episode}"
    headline = finding.message.partition("\n")[0]
    return f"{finding.severity}[{event.check}]{place}: {headline}"


def _study_line(event: Studied) -> str:
    return (
        f"{event.played:,} of about {event.expected:,} episodes; still playing {some_of(list(event.open_matches), 3)}"
    )


class LiveProgress(PlainProgress):
    def __init__(self, bar: "Bar") -> None:
        super().__init__()
        self._bar, self._task = bar, bar.add_task("Preparing", total=None)
        self._playing: list[str] = []

    def say(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self._bar.console.out(one_line(line), highlight=False)

    def __call__(self, event: Event) -> None:
        if isinstance(event, Studied):
            self._bar.update(self._task, description=_study_line(event), completed=event.played, total=event.expected)
            return
        super().__call__(event)
        match event:
            case Began(scenario):
                self._playing.append(scenario.name)
            case Ended(episode) if episode.name in self._playing:
                self._playing.remove(episode.name)
            case Cancelled(name) if name in self._playing:
                self._playing.remove(name)
        shown = some_of(self._playing, 3)
        description = f"Playing {shown}" if shown else "Working"
        self._bar.update(self._task, description=description, completed=self.done, total=self.total or None)


@contextlib.contextmanager
def shown_progress() -> Iterator[Listener]:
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
