"""`coworld-author run`."""

from pathlib import Path
from typing import Any

import click

from coworld_author.cli.judging import ANY_PATH, finish, judging_options, output_options, playing_options
from coworld_author.cli.loop import lineup_options


@click.command("run")
@click.argument("path", default=".", type=ANY_PATH)
@lineup_options
@click.option("--episodes", "-n", type=int, help="How many to play.  [default: 1, or with --rotate one per seat]")
@click.option("--rotate", is_flag=True, help="Move every player on by one seat after each episode.")
@click.option("--jobs", "-j", type=int, help="Episodes to play side by side.  [default: one per core]")
@click.option(
    "--scenario", "scenarios", multiple=True, metavar="NAME", help="Play only this episode of the batch. Repeatable."
)
@playing_options
@judging_options
@output_options
def command(path: Path, format_name: str, strict: bool, open_report: bool | None, **options: Any) -> None:
    """Play and judge episodes, and compare the players' scores.

    PATH is a project folder, a template or a built manifest. Each PLAYER is an image, a file or folder for a
    game-hosted game, or the id of a bundled player. Give one per seat, one image for all, or none for the fixture's.
    The seed goes up by one with each episode.
    """
    from coworld_author.cli.progress import shown_progress
    from coworld_author.workflows.run import run

    with shown_progress() as progress:
        report = run(path, progress=progress, **options)
    finish(report, format_name, strict, open_report)
