"""The commands that start a game: `certify`, `run`, `play` and `replay`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_author.cli.options import (
    ANY_PATH,
    finish,
    judging_options,
    lineup_options,
    open_browser_option,
    open_in_browser,
    output_dir_option,
    output_options,
    playing_options,
    runtime_option,
    timeout_option,
)
from coworld_author.defaults import DEFAULT_BUDGET_SECONDS
from coworld_author.errors import UsageError
from coworld_author.report.formats import Format

if TYPE_CHECKING:
    from coworld_author.commands.play import Links
    from coworld_author.evidence.episode import Episode


@click.command("certify")
@click.argument("path", default=".", type=ANY_PATH)
@click.option("--quick", is_flag=True, help="Play only the official episode, and open no browser.")
@click.option("--watch", is_flag=True, help="Judge again on each save, last failures first, until Ctrl-C.")
@click.option("--online", is_flag=True, help="Also look up source_url and documentation links.")
@click.option("--watch-to-end", is_flag=True, help="Give long replays the whole time budget, and open more of them.")
@click.option("--jobs", "-j", type=int, help="Episodes to play side by side.  [default: by cores and memory]")
@click.option(
    "--budget-seconds",
    type=float,
    help=f"Time for all the episodes; what does not fit is unchecked.  "
    f"[default: {DEFAULT_BUDGET_SECONDS:g}, or twice --timeout-seconds if that is more]",
)
@click.option(
    "--explore",
    "explore_seconds",
    type=float,
    metavar="SECONDS",
    help="Then go on for this long with new seeds, configs and wrong moves.",
)
@click.option(
    "--against",
    metavar="PREVIOUS",
    help="Also compare with the last version: its built manifest, its output folder, or a git revision.",
)
@click.option("--scenario", "scenarios", multiple=True, metavar="NAME", help="Play only this episode. Repeatable.")
@playing_options
@judging_options
@output_options
def certify_command(
    path: Path, watch: bool, format_name: Format, strict: bool, open_report: bool | None, **options: Any
) -> None:
    """Play a game against its baselines, and judge it.

    PATH is a project folder, a template or a built manifest. A template is built first, under the output folder.
    Failures and warnings are printed as they are found, and in full in the report at the end. It exits with 1 if a
    check fails, and with 3 if the game could not be judged.
    """
    from coworld_author.cli.progress import shown_progress
    from coworld_author.commands.certify import certify

    if watch:
        from coworld_author.cli.watching import keep_certifying

        against, folder = options["against"], options["output_dir"]
        if against and folder and Path(against).resolve().is_relative_to(Path(folder).resolve()):
            raise UsageError(
                "--watch would overwrite the version that --against names.", "Choose another --output-dir."
            )
        keep_certifying(path, format_name, open_report, strict=strict, **options)
    with shown_progress() as progress:
        report = certify(path, strict=strict, progress=progress, **options)
    finish(report, format_name, strict, open_report)


@click.command("run")
@click.argument("path", default=".", type=ANY_PATH)
@lineup_options()
@click.option("--episodes", "-n", type=int, help="How many to play.  [default: 1, or with --rotate one per seat]")
@click.option("--rotate", is_flag=True, help="Move every player on by one seat after each episode.")
@click.option("--jobs", "-j", type=int, help="Episodes to play side by side.  [default: one per core]")
@click.option(
    "--scenario", "scenarios", multiple=True, metavar="NAME", help="Play only this episode of the batch. Repeatable."
)
@playing_options
@judging_options
@output_options
def run_command(path: Path, format_name: Format, strict: bool, open_report: bool | None, **options: Any) -> None:
    """Play and judge episodes, and compare the players' scores.

    PATH is a project folder, a template or a built manifest. Each PLAYER is an image, a file or folder for a
    game-hosted game, or the id of a bundled player. Give one per seat, one image for all, or none for the fixture's.
    Or give one episode request file in their place, as for the official `run-episode`. The seed goes up by one with
    each episode.
    """
    from coworld_author.cli.progress import shown_progress
    from coworld_author.commands.run import run

    with shown_progress() as progress:
        report = run(path, strict=strict, progress=progress, **options)
    finish(report, format_name, strict, open_report)


@click.command("play")
@click.argument("path", default=".", type=ANY_PATH)
@lineup_options("the settings' [play] variant, or else the fixture")
@click.option(
    "--seat", "seats", type=int, multiple=True, metavar="N", help="A seat for a person. Repeatable.  [default: 0]"
)
@click.option("--watch", is_flag=True, help="Take no seat, and watch the players.")
@click.option("--keep-timeouts", is_flag=True, help="Do not lengthen the join window and turn timeouts for people.")
@playing_options
@output_dir_option(help="Where the results, replay and logs go.  [default: a new folder in the user's cache]")
@open_browser_option
def play_command(path: Path, seats: tuple[int, ...], watch: bool, open_browser: bool | None, **options: Any) -> None:
    """Play a game in your browser, against its baselines or your own players.

    PATH is a project folder, a template or a built manifest. Each PLAYER is an image or the id of a bundled player:
    one for each seat that no person takes, one for all of them, or none for the fixture's.
    """
    from coworld_author.cli.progress import PlainProgress
    from coworld_author.commands.play import play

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
    from coworld_author.report.model_use import caller_lines, model_callers
    from coworld_author.report.standings import figure_text
    from coworld_author.report.untrusted import one_line

    click.echo("\nThe game is over." if episode.scores else "\nThe game is over, but it left no usable scores.")
    for seat, score in zip(episode.record.seats, episode.scores or (), strict=False):
        click.echo(one_line(f"  seat {seat.slot}, {seat.player}: {figure_text(score)}"))
    if lines := list(caller_lines(model_callers([episode]))):
        click.echo("\n".join(["", *lines]))
    click.echo(one_line(f"Results, replay and logs: {episode.folder}"))
    click.echo(
        one_line(f"Watch again: {shlex.join(['coworld-author', 'replay', str(path), str(episode.folder / REPLAY)])}")
    )


@click.command("replay")
@click.argument("path", type=ANY_PATH)
@click.argument("replay_path", metavar="REPLAY")
@runtime_option(help="How to start a game that is its own viewer. A static viewer needs no runtime.")
@timeout_option(help="The longest wait for the game to start.")
@open_browser_option
def replay_command(path: Path, replay_path: str, open_browser: bool | None, **options: Any) -> None:
    """Watch a saved replay in its game's viewer.

    PATH is a project folder, a template or a built manifest. REPLAY is a replay file, or an episode's folder.
    """
    from coworld_author.cli.progress import PlainProgress
    from coworld_author.commands.replay import replay

    progress = PlainProgress()

    def show(link: str) -> None:
        click.echo(f"Replay: {link}")
        progress.say("Press Ctrl-C to stop.")
        open_in_browser(link, open_browser)

    try:
        replay(path, replay_path, on_ready=show, progress=progress, **options)
    except KeyboardInterrupt:
        progress.say("Stopped.")
