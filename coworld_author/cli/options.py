"""The options and the ending that commands share."""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from coworld_author.defaults import DEFAULT_SERVER, DEFAULT_TIMEOUT_SECONDS
from coworld_author.errors import UsageError
from coworld_author.report.formats import FORMATS, Format, render
from coworld_author.runtimes.registry import RUNTIME_CHOICES

if TYPE_CHECKING:
    from coworld_author.report.record import Report

_F = TypeVar("_F", bound=Callable[..., Any])

_OPENING_SECONDS = 5

ANY_PATH = click.Path(path_type=Path, readable=False)


def _together(*options: Callable[[Any], Any]) -> Callable[[_F], _F]:
    def decorate(command: _F) -> _F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def complete_check(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from coworld_author.judge.registry import FAMILIES, all_checks

    return [name for name in (*FAMILIES, *(check.id for check in all_checks())) if name.startswith(typed)]


_check_option = partial(click.option, multiple=True, metavar="CHECK", shell_complete=complete_check)
output_dir_option = partial(click.option, "--output-dir", "-o", type=ANY_PATH, metavar="DIR")
runtime_option = partial(click.option, "--runtime", type=click.Choice(RUNTIME_CHOICES), default="auto")
timeout_option = partial(
    click.option, "--timeout-seconds", type=float, default=DEFAULT_TIMEOUT_SECONDS, show_default=True
)

judging_options = _together(
    _check_option("--select", help="Run only this check or family. Repeatable."),
    _check_option("--ignore", help="Leave out this check or family. Repeatable."),
    click.option("--strict", is_flag=True, help="Exit 1 on a warning, and 3 on anything unchecked."),
    click.option(
        "--format",
        "format_name",
        type=click.Choice(FORMATS),
        default="text",
        show_default=True,
        help="What to print on stdout.",
    ),
)
output_options = _together(
    output_dir_option(
        help="Where the report, transcript and evidence go.  [default: a new folder in the user's cache]"
    ),
    click.option(
        "--open-report/--no-open-report",
        default=None,
        help="Open the transcript in a browser.  [default: on a desktop terminal, when something fails]",
    ),
)
playing_options = _together(
    runtime_option(help="`auto` is Docker, or local processes if no engine answers and the project has opted in."),
    timeout_option(help="The longest wait for a game that shows no progress."),
    click.option(
        "--secret-env",
        multiple=True,
        metavar="NAME[=VALUE]",
        callback=lambda _context, _option, given: _secret_env(given),
        help="A variable for the players only, never written anywhere. With no value, yours is passed on.",
    ),
    click.option(
        "--model",
        metavar="URL",
        help="Send model calls on to this endpoint, and record its replies in the project. "
        "Its key is read from COWORLD_AUTHOR_MODEL_KEY.",
    ),
    click.option("--model-name", metavar="NAME", help="The endpoint's own name for the model.  [default: the slug]"),
)
server_option = click.option(
    "--server", default=DEFAULT_SERVER, show_default=True, metavar="URL", help="The platform's API."
)
attest_options = _together(
    click.option(
        "--attest",
        multiple=True,
        type=click.Choice(["replay-watched", "docs-read"]),
        help="Record that you did this yourself. Repeatable.",
    ),
    click.option(
        "--attested-by", metavar="NAME", help="Who attests.  [default: your Softmax name; offline, your login]"
    ),
)
open_browser_option = click.option(
    "--open-browser/--no-open-browser", default=None, help="Open the page.  [default: on a desktop terminal]"
)


def lineup_options(
    usual_variant: str = "the certification fixture", seed_help: str = "The game's seed.  [default: the config's]"
) -> Callable[[_F], _F]:
    return _together(
        click.argument("players", nargs=-1, metavar="[PLAYER]..."),
        click.option(
            "--run",
            "command",
            multiple=True,
            metavar="ARG",
            help="The command of each PLAYER image, one flag per argument: --run python --run bot.py",
        ),
        click.option("--variant", metavar="ID", help=f"The variant to play.  [default: {usual_variant}]"),
        click.option("--seed", type=int, help=seed_help),
    )


def _secret_env(given: tuple[str, ...]) -> dict[str, str]:
    secrets = {}
    for number, entry in enumerate(given, 1):
        name, has_value, value = entry.partition("=")
        # The entry is never echoed: a mistyped one may be the secret itself.
        if not name.isidentifier() or not (has_value or name in os.environ):
            raise UsageError(
                f"--secret-env number {number} is neither NAME=VALUE nor the name of a variable that is set.",
                "Export the variable first, or write NAME=VALUE.",
            )
        secrets[name] = value if has_value else os.environ[name]
    return secrets


def confirmation(yes: bool, question: str) -> bool | Callable[[str], bool]:
    """For a command's `confirm`: false when there is neither --yes nor a terminal to ask at."""

    def ask(plan: str) -> bool:
        from coworld_author.report.untrusted import inert

        click.echo(inert(plan), err=True)
        try:
            return click.confirm(question, err=True)
        except click.Abort:
            click.echo(err=True)
            return False

    return yes or (ask if sys.stdin and sys.stdin.isatty() else False)


def finish(report: "Report", format_name: Format, strict: bool, open_report: bool | None = False) -> NoReturn:
    """Print the report and exit with its code."""
    if strict:
        report = report.as_strict()
    click.echo(render(report, format_name, colour=True), nl=False)
    if format_name == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        _add_to_job_summary(report, summary)
    if report.output_dir and (open_report or (open_report is None and report.verdict == "fail" and on_a_desktop())):
        _start_opening(Path(report.output_dir, "transcript.html").resolve().as_uri()).join(_OPENING_SECONDS)
    click.get_current_context().exit(report.exit_code())


def _add_to_job_summary(report: "Report", path: str) -> None:
    from coworld_author.report.ci import job_summary

    try:
        with open(path, "a", encoding="utf-8") as summary:
            summary.write(job_summary(report))
    except OSError as error:
        click.echo(f"The job summary could not be written to {path}: {error.strerror}.", err=True)


def on_a_desktop() -> bool:
    has_display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return sys.stdout.isatty() and has_display and not os.environ.get("CI")


def open_in_browser(url: str, wanted: bool | None) -> None:
    if wanted or (wanted is None and on_a_desktop()):
        _start_opening(url)


def _start_opening(url: str) -> threading.Thread:
    """In a thread, because some browsers do not return until they are closed."""
    import webbrowser

    opening = threading.Thread(target=webbrowser.open, args=(url,), daemon=True)
    opening.start()
    return opening
