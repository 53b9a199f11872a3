"""The command line. A command's module is imported only when it is used."""

import atexit
import contextlib
import gc
import importlib
import os
from typing import Any

import click

from coworld_author._version import __version__
from coworld_author.cli.streams import guard_streams
from coworld_author.errors import CannotJudgeError, CoworldAuthorError
from coworld_author.evidence.cache import stand_in_home, writable_home

_MODULES = {
    "new": "new",
    "init": "init",
    "upgrade": "upgrade",
    **dict.fromkeys(("validate", "build"), "project"),
    **dict.fromkeys(("certify", "run", "play", "replay"), "playing"),
    "balance": "balance",
    "release": "release",
    "verify": "verify",
    "explain": "project",
    **dict.fromkeys(("doctor", "clean"), "machine"),
}


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        guard_streams()
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"coworld_author.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # A short command is mostly imports, which leave no garbage: collect seldom, and not at all on the way out.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except CoworldAuthorError as error:
            _complain(error.message, error.remedy)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            _complain("Interrupted.", None)
            ctx.exit(3)


def _provide_a_home() -> None:
    """The browser and Docker's builder write under the home folder. One that is only read-only keeps its settings."""
    if writable_home():
        return
    with contextlib.suppress(CannotJudgeError):  # A command that needs a folder will say so.
        stand_in = stand_in_home()
        if os.path.isdir(os.path.expanduser("~")):
            os.environ.setdefault("CHROME_CONFIG_HOME", str(stand_in))
            os.environ.setdefault("BUILDX_CONFIG", str(stand_in / "buildx"))
        else:
            os.environ["HOME"] = str(stand_in)


def _complain(message: str, remedy: str | None) -> None:
    from coworld_author.report.untrusted import inert

    click.echo(f"{click.style('error', fg='red', bold=True)}: {inert(message)}", err=True)
    if remedy:
        click.echo(f"  fix: {inert(remedy)}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="coworld-author")
def main() -> None:
    """Scaffold, validate, certify, release and verify Coworld games."""
    _provide_a_home()
    if os.environ.get("NO_COLOR"):
        click.get_current_context().color = False
