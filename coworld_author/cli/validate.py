"""`coworld-author validate`."""

import sys

import click

from coworld_author.cli.judging import finish, judging_options


@click.command("validate")
@click.argument("paths", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="[PATH]...")
@judging_options
def command(
    paths: tuple[str, ...], select: tuple[str, ...], ignore: tuple[str, ...], strict: bool, format_name: str
) -> None:
    """Judge manifests, with no Docker and no network.

    Each PATH is a project folder, a template or a built manifest; - reads one from stdin. The default is the
    current folder.
    """
    from coworld_author.manifest.source import source_from_bytes
    from coworld_author.manifest.text import MAX_FILE_BYTES
    from coworld_author.workflows.validate import validate

    inputs = (
        source_from_bytes(sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b"", "<stdin>")
        if path == "-"
        else path
        for path in dict.fromkeys(paths or ["."])
    )
    finish(validate(inputs, select=select, ignore=ignore), format_name, strict)
