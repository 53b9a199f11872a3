"""`coworld-author upgrade`."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_author.cli.options import ANY_PATH

if TYPE_CHECKING:
    from coworld_author.scaffold.upgrading import Upgrade


@click.command("upgrade")
@click.argument("path", default=".", type=ANY_PATH)
@click.option("--dry-run", is_flag=True, help="Show the plan and write nothing.")
def upgrade_command(path: Path, dry_run: bool) -> None:
    """Bring a generated project's plumbing up to date.

    It replaces the files that you have not touched, and merges your edits into the others. Your own files, such as
    game/ and the manifest template, are never changed. It exits 1 while a conflict remains.
    """
    from coworld_author.scaffold.upgrading import upgrade

    done = upgrade(path, dry_run=dry_run)
    click.echo("\n".join(_lines(done, shlex.quote(click.format_filename(path)), dry_run)))
    sys.exit(done.exit_code())


def _lines(done: "Upgrade", folder: str, dry_run: bool) -> Iterator[str]:
    from coworld_author.manifest.text import counted
    from coworld_author.report.terminal import wrapped
    from coworld_author.report.untrusted import one_line

    folder = one_line(folder)
    if not done.changes:
        yield f"The plumbing in {folder} is up to date."
        return
    # Conflicts go last, where the eye is.
    for change in sorted(done.changes, key=lambda change: change.action == "conflict"):
        action = click.style(f"{change.action:<9}", fg="red" if change.action == "conflict" else None)
        yield f"  {action} {one_line(change.path)}" + (f"  ({one_line(change.reason)})" if change.reason else "")
    if done.by_hand:
        yield "\nLeft for you to do:"
        for advice in done.by_hand:
            yield from wrapped(advice, "  - ", "    ")
    yield ""
    files = counted(len(done.conflicts), "file")
    if dry_run:
        yield "Nothing was written." + (f" An upgrade would leave conflicts in {files}." if done.conflicts else "")
    elif done.conflicts:
        yield f"Conflicts remain in {files}. Settle each as its line above says, and then run:"
        yield f"\n  coworld-author upgrade {folder}"
    else:
        yield "The plumbing is up to date. Run the project's tests, and certify it:"
        yield f"\n  coworld-author certify {folder}"
