"""The commands that need no game running: `validate`, `build` and `explain`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_author.cli.options import ANY_PATH, finish, judging_options
from coworld_author.errors import UsageError
from coworld_author.report.formats import Format
from coworld_author.resources import resource_folder

if TYPE_CHECKING:
    from coworld_author.judge.declaration import Check


@click.command("validate")
@click.argument("paths", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="[PATH]...")
@judging_options
def validate_command(
    paths: tuple[str, ...], select: tuple[str, ...], ignore: tuple[str, ...], strict: bool, format_name: Format
) -> None:
    """Judge manifests, with no Docker and no network.

    Each PATH is a project folder, a template or a built manifest; - reads one from stdin. The default is the
    current folder.
    """
    from coworld_author.commands.validate import validate
    from coworld_author.manifest.source import source_from_bytes
    from coworld_author.manifest.text import MAX_FILE_BYTES

    inputs = (
        source_from_bytes(sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b"", "<stdin>")
        if path == "-"
        else path
        for path in dict.fromkeys(paths or ["."])
    )
    finish(validate(inputs, select=select, ignore=ignore), format_name, strict)


@click.command("build")
@click.argument("path", default=".", type=ANY_PATH)
@click.option(
    "--version",
    metavar="VERSION",
    help="The PEP 440 version to write into the manifest. Without it, the build is a trial: 0.0.0.dev0.",
)
def build_command(path: Path, version: str | None) -> None:
    """Build a project's images and dist/.

    PATH is a project folder or its template. The path of the built manifest is printed on stdout.
    """
    from coworld_author.build.errors import BuildError
    from coworld_author.build.project import DEFAULT_VERSION, build_project
    from coworld_author.build.stock import ImageHold
    from coworld_author.manifest.source import DIST, load_source
    from coworld_author.report.untrusted import inert

    def say(line: str) -> None:
        click.echo(inert(line), err=True)

    source = load_source(path)
    try:
        with contextlib.closing(ImageHold()):
            built = build_project(source, (source.project or path) / DIST, version=version, progress=say)
    except BuildError as error:
        if error.log:
            say(click.unstyle(error.log))
        raise
    if version is None and source.manifest and source.manifest.game.version is None:
        say(f"Built as version {DEFAULT_VERSION}. Give --version for a release.")
    click.echo(built)


@click.command("explain")
@click.argument("name", required=False, metavar="[CHECK]")
@click.option(
    "--schema",
    type=click.Choice(["manifest", "template", "settings", "report"]),
    help="Print the JSON Schema of this kind of file instead, for your editor.",
)
def explain_command(name: str | None, schema: str | None) -> None:
    """Say why a check exists, how to fix it, and which commands run it.

    CHECK is an id such as manifest.tokens. With a family, or with nothing, the checks are listed.
    """
    if schema and name:
        raise UsageError("Give either a check or --schema.")
    if schema:
        click.echo((resource_folder("schemas") / f"{schema}.schema.json").read_bytes(), nl=False)
        return
    from coworld_author.judge.registry import all_checks, require_known

    if name is not None:
        require_known(name)
    checks = [check for check in all_checks() if name in (None, check.id, check.family)]
    click.echo("\n".join(_entry(checks[0]) if name and "." in name else _listing(checks)))


def _listing(checks: list["Check"]) -> Iterator[str]:
    width = max((len(check.id) for check in checks), default=0)
    for check in checks:
        yield f"{click.style(check.id.ljust(width), bold=True)}  {check.title}"


def _entry(check: "Check") -> Iterator[str]:
    from coworld_author.reference import commands_of
    from coworld_author.report.terminal import wrapped

    yield click.style(f"{check.id}: {check.title}", bold=True)
    yield ""
    yield from wrapped(check.why, "Why: ", "     ")
    yield from wrapped(check.fix, "Fix: ", "     ")
    yield ""
    yield f"Run by: {', '.join(commands_of(check))}"
    if check.requires:
        yield f"Requires: {', '.join(check.requires)}"
    if check.step:
        yield f"Official step: {check.step}"
