"""`coworld-author play`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_author.cli.judging import ANY_PATH, playing_options
from coworld_author.cli.loop import lineup_options, open_browser_option, open_in_browser
from coworld_author.errors import UsageError

if TYPE_CHECKING:
    from coworld_author.evidence.episode import Episode
    from coworld_author.workflows.play import Links


@click.command("play")
@click.argument("path", default=".", type=ANY_PATH)
@lineup_options
@click.option(
    "--seat", "seats", type=int, multiple=True, metavar="N", help="A seat for a person. Repeatable.  [default: 0]"
)
@click.option("--watch", is_flag=True, help="Take no seat, and watch the players.")
@click.option("--keep-timeouts", is_flag=True, help="Do not lengthen the join window and turn timeouts for people.")
@playing_options
@click.option(
    "--output-dir",
    "-o",
    type=ANY_PATH,
    metavar="DIR",
    help="Where the results, replay and logs go.  [default: a new folder in the user's cache]",
)
@open_browser_option
def command(path: Path, seats: tuple[int, ...], watch: bool, open_browser: bool | None, **options: Any) -> None:
    """Play a game in your browser, against its baselines or your own players.

    PATH is a project folder, a template or a built manifest. Each PLAYER is an image or the id of a bundled player:
    one for each seat that no person takes, one for all of them, or none for the fixture's.
    """
    from coworld_author.cli.progress import PlainProgress
    from coworld_author.workflows.play import play

    if watch and seats:
        raise UsageError("--watch takes no seat, and --seat takes one.", "Give one of the two.")
    progress = PlainProgress()

    def show(links: "Links") -> None:
        for slot, link in links.seats.items():
            click.echo(f"Seat {slot}: {link}")
        click.echo(f"Watch:  {links.spectator}")
        progress.say("The game is waiting. Press Ctrl-C to stop it." if links.seats else "Press Ctrl-C to stop.")
        open_in_browser(next(iter(links.seats.values()), links.spectator), open_browser)

    try:
        episode = play(path, seats=set() if watch else set(seats or [0]), on_ready=show, progress=progress, **options)
    except KeyboardInterrupt:
        progress.say("Stopped.")
    else:
        _show_the_outcome(path, episode)


def _show_the_outcome(path: Path, episode: "Episode") -> None:
    from coworld_author.evidence.episode import REPLAY
    from coworld_author.report.standings import figure_text
    from coworld_author.report.untrusted import one_line

    click.echo("\nThe game is over." if episode.scores else "\nThe game is over, but it left no usable scores.")
    for seat, score in zip(episode.record.seats, episode.scores or (), strict=False):
        click.echo(one_line(f"  seat {seat.slot}, {seat.player}: {figure_text(score)}"))
    click.echo(one_line(f"Results, replay and logs: {episode.folder}"))
    click.echo(
        one_line(f"Watch again: {shlex.join(['coworld-author', 'replay', str(path), str(episode.folder / REPLAY)])}")
    )
