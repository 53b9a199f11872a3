"""`coworld-author certify`."""

from pathlib import Path
from typing import Any

import click

from coworld_author.cli.judging import ANY_PATH, finish, judging_options, output_options, playing_options
from coworld_author.workflows.limits import DEFAULT_BUDGET_SECONDS


@click.command("certify")
@click.argument("path", default=".", type=ANY_PATH)
@click.option("--quick", is_flag=True, help="Play only the official episode, and open no browser.")
@click.option("--online", is_flag=True, help="Also look up source_url and documentation links.")
@click.option("--watch-to-end", is_flag=True, help="Watch the replay to its end, and see it start again.")
@click.option("--jobs", "-j", type=int, help="Episodes to play side by side.  [default: by cores and memory]")
@click.option(
    "--budget-seconds",
    type=float,
    help=f"Time for all the episodes; what does not fit is unchecked.  [default: {DEFAULT_BUDGET_SECONDS:g}]",
)
@click.option("--scenario", "scenarios", multiple=True, metavar="NAME", help="Play only this episode. Repeatable.")
@playing_options
@judging_options
@output_options
def command(path: Path, format_name: str, strict: bool, open_report: bool | None, **options: Any) -> None:
    """Play a game against its baselines, and judge it.

    PATH is a project folder, a template or a built manifest. A template is built first, under the output folder.
    """
    from coworld_author.cli.progress import shown_progress
    from coworld_author.workflows.certify import certify

    with shown_progress() as progress:
        report = certify(path, progress=progress, **options)
    finish(report, format_name, strict, open_report)
