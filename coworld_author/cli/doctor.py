"""`coworld-author doctor`."""

from pathlib import Path

import click

from coworld_author.cli.judging import ANY_PATH
from coworld_author.hosted.defaults import DEFAULT_SERVER

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "unchecked": "cyan"}


@click.command("doctor")
@click.argument("path", required=False, type=ANY_PATH)
@click.option(
    "--server", default=DEFAULT_SERVER, show_default=True, metavar="URL", help="Whose credential to look for."
)
@click.option("--strict", is_flag=True, help="Exit 3 on a warning too.")
@click.option("--format", "format_name", type=click.Choice(["text", "json"]), default="text", help="What to print.")
def command(path: Path | None, server: str, strict: bool, format_name: str) -> None:
    """Say what this machine lacks, and how to get it.

    Looks at the engine, its architecture, the base images of the project at PATH, the browser and the credential.
    Nothing is sent over the network. Exits with 3 when Docker cannot be used.
    """
    import json
    from dataclasses import asdict

    from coworld_author.report.untrusted import one_line
    from coworld_author.workflows.doctor import diagnose

    found = diagnose(path, server)
    if format_name == "json":
        click.echo(json.dumps({"format": 1, "command": "doctor", "checks": list(map(asdict, found))}, indent=2))
    for item in found if format_name == "text" else ():
        status = click.style(f"{item.status:<9}", fg=_COLOURS[item.status], bold=True)
        click.echo(f"{status}  {item.id:<12}  {one_line(item.message)}")
        if item.remedy:
            click.echo(f"{'':25}fix: {one_line(item.remedy)}")
    if any(item.status == "fail" or (strict and item.status != "pass") for item in found):
        click.get_current_context().exit(3)
