"""`coworld-author init`."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_author.cli.options import ANY_PATH
from coworld_author.report.untrusted import one_line

if TYPE_CHECKING:
    from coworld_author.scaffold.adopt import Adoption


@click.command("init")
@click.argument("path", default=".", type=ANY_PATH)
@click.option("--yes", "-y", is_flag=True, help="Write without asking.")
@click.option("--dry-run", is_flag=True, help="Say what would be written, and write nothing.")
def init_command(path: Path, yes: bool, dry_run: bool) -> None:
    """Adopt an existing game, in any language.

    It writes commented settings from what the game's files tell, and a CI workflow. It plays nothing, and never
    overwrites a file. On a terminal it asks first.

    PATH is the game's manifest, its folder, or a folder with one game below it.
    """
    from coworld_author.scaffold.adopt import init_project

    if not (yes or dry_run) and sys.stdin.isatty() and sys.stderr.isatty():
        planned = init_project(path, dry_run=True).written
        question = f"Write {' and '.join(one_line(_shown(file)) for file in planned)}?"
        if planned and not click.confirm(question, default=True, err=True):
            click.echo("Nothing was written.")
            return
    adoption = init_project(path, dry_run=dry_run)
    lines = [*_account(adoption, "Would write" if dry_run else "Wrote"), *([] if dry_run else _next_steps(adoption))]
    click.echo("\n".join(map(one_line, lines)))


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.parent.is_relative_to(Path.cwd()) else str(path)


def _account(adoption: "Adoption", verb: str) -> Iterator[str]:
    yield f"The game is {_shown(adoption.manifest)}."
    if adoption.problems:
        yield f"Its manifest has faults, so some guesses may be missing. The first is {adoption.problems[0]}"
    yield ""
    yield from (f"{verb} {_shown(file)}" for file in adoption.written)
    yield from (f"Left {_shown(file)} alone: {reason}." for file, reason in adoption.left_alone.items())
    if adoption.guesses:
        yield ""
        yield "Guessed, and commented out in the settings:"
        yield from (f"  {guess}" for guess in adoption.guesses)


def _next_steps(adoption: "Adoption") -> Iterator[str]:
    from coworld_author.report.terminal import wrapped
    from coworld_author.scaffold.installation import requirement_note

    game = shlex.quote(_shown(adoption.manifest))
    yield ""
    yield "Next:"
    if adoption.to_ignore:
        ignore_file = _shown(adoption.manifest.parent / ".gitignore")
        yield f"  Add {' and '.join(adoption.to_ignore)} to {ignore_file}, since `build` writes there."
    yield f"  Check the manifest:  coworld-author validate {game}"
    yield f"  Play the game:       coworld-author certify {game}"
    if adoption.guesses:
        yield "  Read the guesses, and uncomment those that are right."
    for workflow in (file for file in adoption.written if file.suffix == ".yml"):
        yield from wrapped(requirement_note(adoption.requirement))
        if adoption.repository is None:
            yield f"  The game is in no git repository. The workflow needs one that starts at {workflow.parents[2]}."
