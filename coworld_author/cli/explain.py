"""`coworld-author explain`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from coworld_author.errors import UsageError
from coworld_author.resources import resource_folder

if TYPE_CHECKING:
    from coworld_author.checks.declaration import Check


@click.command("explain")
@click.argument("name", required=False, metavar="[CHECK]")
@click.option(
    "--schema",
    type=click.Choice(["manifest", "template", "settings", "report"]),
    help="Print the JSON Schema of this kind of file instead, for your editor.",
)
def command(name: str | None, schema: str | None) -> None:
    """Say why a check exists, how to fix it, and which commands run it.

    CHECK is an id such as manifest.tokens. With a family, or with nothing, the checks are listed.
    """
    if schema and name:
        raise UsageError("Give either a check or --schema.")
    if schema:
        click.echo((resource_folder("schemas") / f"{schema}.schema.json").read_bytes(), nl=False)
        return
    from coworld_author.checks.catalogue import all_checks, require_known

    if name is not None:
        require_known(name)
    checks = [check for check in all_checks() if name in (None, check.id, check.family)]
    click.echo("\n".join(_entry(checks[0]) if name and "." in name else _listing(checks)))


def _listing(checks: list["Check"]) -> Iterator[str]:
    width = max((len(check.id) for check in checks), default=0)
    for check in checks:
        yield f"{click.style(check.id.ljust(width), bold=True)}  {check.title}"


def _entry(check: "Check") -> Iterator[str]:
    from coworld_author.reference.checks import commands_of
    from coworld_author.report.text import wrapped

    yield click.style(f"{check.id}: {check.title}", bold=True)
    yield ""
    yield from wrapped(check.why, "Why: ", "     ")
    yield from wrapped(check.fix, "Fix: ", "     ")
    yield ""
    yield f"Run by: {', '.join(commands_of(check))}"
    if check.step:
        yield f"Official step: {check.step}"
