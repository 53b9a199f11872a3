"""`coworld-author release`."""

from typing import Any

import click

from coworld_author.cli.options import (
    ANY_PATH,
    attest_options,
    confirmation,
    finish,
    judging_options,
    output_options,
    server_option,
    timeout_option,
)
from coworld_author.defaults import DEFAULT_EPISODES, DEFAULT_WAIT_SECONDS
from coworld_author.report.formats import Format


@click.command("release")
@click.argument("path", default=".", type=ANY_PATH)
@click.option("--version", metavar="VERSION", help="The PEP 440 version to release. A dry run needs none.")
@click.option(
    "--visibility",
    type=click.Choice(["public", "private"]),
    help="Needed for a first upload; later versions inherit it. Public cannot be taken back.",
)
@click.option("--dry-run", is_flag=True, help="Build and certify, show the plan, and send nothing to the platform.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before publishing and spending.")
@click.option(
    "--against",
    metavar="PREVIOUS",
    help="An output folder, a manifest or a git revision to stay compatible with.  [default: the canonical version]",
)
@click.option("--league", metavar="ID", help="Submit the baselines to this league at the end.")
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    metavar="NAME[=env:VAR|=file:PATH]",
    help="Store a secret of the game, read from a variable or a file. Repeatable.",
)
@click.option("--variant", metavar="ID", help="The variant of the hosted episodes.  [default: the manifest's first]")
@click.option(
    "--episodes",
    default=DEFAULT_EPISODES,
    show_default=True,
    help="Hosted episodes to pay for, besides two with a fixed seed. With 0, none at all.",
)
@click.option("--attempt", default=1, show_default=True, help="Give a new number to pay for fresh episodes.")
@attest_options
@server_option
@click.option("--jobs", "-j", type=int, help="Local episodes to play side by side.  [default: by cores and memory]")
@timeout_option(help="The longest wait for a local game that shows no progress.")
@click.option(
    "--wait-seconds",
    default=DEFAULT_WAIT_SECONDS,
    show_default=True,
    help="The longest wait for each step on the platform.",
)
@judging_options
@output_options
def release_command(yes: bool, format_name: Format, open_report: bool | None, **options: Any) -> None:
    """Build, certify, upload and verify a version of a project.

    It shows what it will publish and spend, and asks. After a stop, the same command goes on, and sends nothing twice.
    The token is $COWORLD_AUTHOR_TOKEN, or what `softmax login` saved.
    """
    from coworld_author.cli.progress import PlainProgress
    from coworld_author.commands.releasing.command import release
    from coworld_author.commands.releasing.options import secret_variables
    from coworld_author.hosted.credentials import token_kept_back

    report = release(confirm=confirmation(yes, "Go ahead?"), progress=PlainProgress(), **options)
    with token_kept_back(*secret_variables(options["secrets"])):  # It may start the user's browser.
        finish(report, format_name, options["strict"], open_report)
