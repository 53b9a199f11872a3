"""`balance`."""

from pathlib import Path
from typing import Any

import click

from coworld_author.cli.options import (
    ANY_PATH,
    finish,
    judging_options,
    lineup_options,
    output_options,
    playing_options,
)
from coworld_author.defaults import DEFAULT_BUDGET_SECONDS
from coworld_author.report.formats import Format


@click.command("balance")
@click.argument("path", default=".", type=ANY_PATH)
@lineup_options("the first, which is the league's", "Another number gives other seeds.  [default: 0]")
@click.option("--baseline", metavar="PLAYER", help="The player to set the others beside.  [default: the fixture's]")
@click.option(
    "--seats", type=int, multiple=True, metavar="N", help="Play only tables of this size. Repeatable.  [default: all]"
)
@click.option("--episodes", "-n", type=int, help="Play about this many, however soon the questions are decided.")
@click.option(
    "--budget-seconds",
    type=float,
    help=f"Time for the study; what it leaves undecided is unchecked.  [default: {DEFAULT_BUDGET_SECONDS:g}]",
)
@click.option("--jobs", "-j", type=int, help="Batches to play side by side on this machine.  [default: by idle cores]")
@click.option("--headless/--no-headless", default=True, help="Use the game's headless mode, if it has one.")
@click.option("--scheduler", metavar="ADDRESS", help="Play on this Dask cluster. No secret is sent to it.")
@playing_options
@judging_options
@output_options
def balance_command(path: Path, format_name: Format, strict: bool, open_report: bool | None, **options: Any) -> None:
    """Find out whether a league of this game would rank skill.

    It plays the bundled players, each PLAYER, and weakened copies of the baseline, until it knows whether better play
    scores better, a seat has an edge, idling pays, and every side can win. Each PLAYER is an image, or a file or folder
    for a game-hosted game. A study that was stopped goes on when it is run again with the same --output-dir.
    """
    from coworld_author.cli.progress import shown_progress
    from coworld_author.commands.balancing.command import balance

    with shown_progress() as progress:
        report = balance(path, strict=strict, progress=progress, **options)
    finish(report, format_name, strict, open_report)
