"""`coworld-author validate`."""

from pathlib import Path

import click

from coworld_author.cli.judging import ANY_PATH, finish, judging_options


@click.command("validate")
@click.argument("paths", nargs=-1, type=ANY_PATH, metavar="[PATH]...")
@judging_options
def command(
    paths: tuple[Path, ...], select: tuple[str, ...], ignore: tuple[str, ...], strict: bool, format_name: str
) -> None:
    """Judge manifests, with no Docker and no network.

    Each PATH is a project folder, a template or a built manifest.
    """
    from coworld_author.workflows.validate import validate

    finish(validate(paths or [Path()], select=select, ignore=ignore), format_name, strict)
