"""`coworld-author replay`."""

from pathlib import Path
from typing import Any

import click

from coworld_author.cli.judging import ANY_PATH
from coworld_author.cli.loop import open_browser_option, open_in_browser
from coworld_author.workflows.limits import DEFAULT_TIMEOUT_SECONDS


@click.command("replay")
@click.argument("path", type=ANY_PATH)
@click.argument("replay_path", metavar="REPLAY")
@click.option(
    "--runtime",
    type=click.Choice(["auto", "docker", "process"]),
    default="auto",
    help="How to start a game that is its own viewer. A static viewer needs no runtime.",
)
@click.option(
    "--timeout-seconds",
    type=float,
    default=DEFAULT_TIMEOUT_SECONDS,
    show_default=True,
    help="The longest wait for the game to start.",
)
@open_browser_option
def command(path: Path, replay_path: str, open_browser: bool | None, **options: Any) -> None:
    """Watch a saved replay in its game's viewer.

    PATH is a project folder, a template or a built manifest. REPLAY is a replay file, or an episode's folder.
    """
    from coworld_author.cli.progress import PlainProgress
    from coworld_author.workflows.replay import replay

    progress = PlainProgress()

    def show(link: str) -> None:
        click.echo(f"Replay: {link}")
        progress.say("Press Ctrl-C to stop.")
        open_in_browser(link, open_browser)

    try:
        replay(path, replay_path, on_ready=show, progress=progress, **options)
    except KeyboardInterrupt:
        progress.say("Stopped.")
