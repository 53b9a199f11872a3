"""What `certify --watch` prints, and how it ends."""

import contextlib
from pathlib import Path
from typing import Any, NoReturn

import click

from coworld_author.cli.options import open_in_browser
from coworld_author.cli.progress import PlainProgress, shown_progress
from coworld_author.commands.interruption import interruptible
from coworld_author.commands.watching.rounds import watch
from coworld_author.errors import CannotJudgeError, UsageError
from coworld_author.evidence.output import TRANSCRIPT
from coworld_author.harness.events import Busy, Event, Listener
from coworld_author.report.formats import Format, render
from coworld_author.report.record import Report


class _Display:
    """Each run gets a progress display of its own, and there is none between runs."""

    def __init__(self) -> None:
        self._shown = contextlib.ExitStack()
        self._listener: Listener = PlainProgress()
        self.verdict: Report | None = None
        """The one for the files as they are now."""

    def __call__(self, event: Event) -> None:
        if event == Busy(True):
            self.verdict, self._listener = None, self._shown.enter_context(shown_progress())
        elif event == Busy(False):
            self._shown.close()
            self._listener = PlainProgress()
        else:
            self._listener(event)


def keep_certifying(path: Path, format_name: Format, open_report: bool | None, **options: Any) -> NoReturn:
    if format_name not in ("text", "json"):
        raise UsageError(
            f"--format {format_name} is one document for a CI job, and --watch gives a report after each save.",
            "Use text or json, or leave out --watch.",
        )
    display = _Display()
    reports = watch(path, progress=display, **options)
    with contextlib.suppress(KeyboardInterrupt), interruptible(), contextlib.closing(reports):
        for report in reports:
            display.verdict = report
            if format_name == "json":
                click.echo(report.model_dump_json())
            else:
                click.echo(render(report, colour=True), nl=False)
            open_in_browser(Path(report.output_dir or "", TRANSCRIPT).resolve().as_uri(), open_report)
            open_report = False  # That tab follows the watch.
    if display.verdict is None:
        raise CannotJudgeError("Stopped before the files as they are now had a verdict.")
    click.echo("Stopped.", err=True)
    click.get_current_context().exit(display.verdict.exit_code())
