"""The commands that look after this machine: `doctor` and `clean`."""

from collections import Counter
from pathlib import Path

import click

from coworld_author.cli.options import ANY_PATH
from coworld_author.defaults import DEFAULT_SERVER
from coworld_author.errors import UnavailableError
from coworld_author.runtimes.registry import RUNTIMES, backend_named

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "unchecked": "cyan"}


@click.command("doctor")
@click.argument("path", required=False, type=ANY_PATH)
@click.option(
    "--server", default=DEFAULT_SERVER, show_default=True, metavar="URL", help="Whose credential to look for."
)
@click.option("--strict", is_flag=True, help="Exit 3 on a warning too.")
@click.option("--format", "format_name", type=click.Choice(["text", "json"]), default="text", help="What to print.")
def doctor_command(path: Path | None, server: str, strict: bool, format_name: str) -> None:
    """Say what this machine lacks, and how to get it.

    Looks at the engine, its architecture, the base images of the project at PATH, the browser and the credential.
    Nothing is sent over the network. Exits with 3 when Docker cannot be used.
    """
    import json
    from dataclasses import asdict

    from coworld_author.commands.doctor import diagnose
    from coworld_author.report.untrusted import one_line

    found = diagnose(path, server)
    if format_name == "json":
        click.echo(json.dumps({"format": 1, "command": "doctor", "checks": list(map(asdict, found))}, indent=2))
    else:
        for item in found:
            status = click.style(f"{item.status:<9}", fg=_COLOURS[item.status], bold=True)
            click.echo(f"{status}  {item.id:<12}  {one_line(item.message)}")
            if item.remedy:
                click.echo(f"{'':25}fix: {one_line(item.remedy)}")
    if any(item.status == "fail" or (strict and item.status != "pass") for item in found):
        click.get_current_context().exit(3)


@click.command("clean")
@click.option("--outputs", is_flag=True, help="Also delete the reports and evidence kept in the user's cache.")
@click.option("--images", is_flag=True, help="Also remove the images that coworld-author built.")
def clean_command(outputs: bool, images: bool) -> None:
    """Remove what killed runs left behind.

    Containers, networks, processes and scratch folders of runs that are still going are left alone. So is an image
    that such a run, or a project's dist/, needs.
    """
    from coworld_author.build.commands import Commands
    from coworld_author.build.stock import remove_images
    from coworld_author.evidence.output import delete_cached_runs
    from coworld_author.runtimes.leases import sweep

    backends = []
    for name in RUNTIMES:
        try:
            backends.append(backend_named(name)())
        except UnavailableError as error:
            click.echo(f"{error.message} Containers were not looked for.", err=True)
    removed = sweep(backends)
    if outputs and (count := delete_cached_runs()):
        removed["output folders"] = count
    stuck = [line for backend in backends for line in backend.unswept()]
    if images:
        clearance = remove_images(Commands())
        removed += Counter(images=clearance.removed)
        stuck += clearance.kept
    listed = ", ".join(f"{kind}: {count}" for kind, count in removed.items())
    if removed or not stuck:
        click.echo(f"Removed {listed}." if removed else "Nothing to remove.")
    for line in stuck:
        click.echo(line, err=True)
