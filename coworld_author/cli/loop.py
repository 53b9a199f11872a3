"""What `run`, `play` and `replay` share."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import click

from coworld_author.cli.judging import on_a_desktop

_F = TypeVar("_F", bound=Callable[..., Any])


def lineup_options(command: _F) -> _F:
    for option in (
        click.option("--seed", type=int, help="The game's seed.  [default: the config's]"),
        click.option("--variant", metavar="ID", help="The variant to play.  [default: the certification fixture]"),
        click.option(
            "--run",
            "command",
            multiple=True,
            metavar="ARG",
            help="The supplied images' command, one flag per argument.",
        ),
        click.argument("players", nargs=-1, metavar="[PLAYER]..."),
    ):
        command = option(command)
    return command


def open_browser_option(command: _F) -> _F:
    return click.option(
        "--open-browser/--no-open-browser", default=None, help="Open the page.  [default: on a desktop terminal]"
    )(command)


def open_in_browser(url: str, wanted: bool | None) -> None:
    if wanted or (wanted is None and on_a_desktop()):
        import webbrowser

        # Some browsers do not return until they are closed, and the game has to be served meanwhile.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
