"""`coworld-author new`."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from coworld_author.cli.options import ANY_PATH
from coworld_author.errors import UsageError
from coworld_author.scaffold import choices

_NEXT = """\
Wrote a complete game to {folder}: {about}.
Certify it as it is:

  coworld-author certify {folder}

{look}

  coworld-author {command} {folder}

Then make it yours:

  game/rules.py         the rules
  game/baseline.py      the bundled players
  game/draw.js          the picture on every page
  tests/test_rules.py   its tests, which `python -m unittest` runs
  README.md             lists the rest, and AGENTS.md briefs a coding agent

{workflow}"""


@click.command("new")
@click.argument("folder", metavar="DIR", type=ANY_PATH)
@click.option("--name", metavar="NAME", help="The game's name on the platform.  [default: from DIR]")
@click.option(
    "--kind",
    type=click.Choice(list(choices.KINDS)),
    help=f"Silent turns, hidden roles with chat and a model, or a clock.  [default: {choices.DEFAULT_KIND}]",
)
@click.option(
    "--player-runtime",
    type=click.Choice(choices.PLAYER_RUNTIMES),
    help=f"Whether players are images, or Python files that the game runs.  [default: {choices.DEFAULT_RUNTIME}]",
)
@click.option(
    "--seats",
    metavar="MIN-MAX",
    help=f"A range, or one count.  [default: {choices.DEFAULT_SEATS}; for talk, {choices.KINDS['talk'].usual_seats}]",
)
@click.option("--owner", metavar="OWNER", help="The maintainer's email or handle.  [default: git's user.email]")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take the defaults.")
@click.option("--dry-run", is_flag=True, help="List the files and write none.")
def new_command(folder: Path, yes: bool, dry_run: bool, **options: Any) -> None:
    """Write a complete game that certifies as it is.

    On a terminal it asks for what the options leave out. It never overwrites a file.
    """
    from coworld_author.scaffold.project import new_project

    given = {option: value for option, value in options.items() if value is not None}
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        # Whatever would be refused is refused before the first question.
        new_project(folder, **{"name": "game", **given}, dry_run=True)
        given |= _ask_for_the_rest(folder, given)
    files = new_project(folder, **given, dry_run=dry_run)
    if dry_run:
        click.echo("\n".join(map(click.format_filename, files)))
    else:
        click.echo(_next_steps(folder, given))


def _next_steps(folder: Path, given: dict[str, str]) -> str:
    from coworld_author.report.terminal import wrapped
    from coworld_author.scaffold.installation import own_requirement, requirement_note

    starter = choices.KINDS[choices.checked_kind(given.get("kind", choices.DEFAULT_KIND))]
    has_seats_for_people = given.get("player_runtime") != "game-hosted"
    return _NEXT.format(
        folder=shlex.quote(click.format_filename(folder)),
        about=starter.about,
        look="Take a seat in your browser:" if has_seats_for_people else "Play an episode, and keep its replay:",
        command="play" if has_seats_for_people else "run",
        workflow="\n".join(wrapped(requirement_note(own_requirement()), "", "")),
    )


def _ask_for_the_rest(folder: Path, given: dict[str, str]) -> dict[str, str]:
    answers = {}
    if "name" not in given:
        answers["name"] = _ask("Name", choices.name_after(folder), choices.checked_name)
    if "kind" not in given:
        for name, starter in choices.KINDS.items():
            click.echo(f"  {name + ':':<16} {starter.about}", err=True)
        seats = given.get("seats", choices.KINDS["talk"].usual_seats)
        answers["kind"] = _ask(
            "Kind", choices.DEFAULT_KIND, lambda kind: choices.checked_seats(seats, choices.checked_kind(kind))
        )
    kind = choices.checked_kind((given | answers)["kind"])
    if "player_runtime" not in given:
        click.echo("  platform-hosted: players are images, in any language, and people can take a seat", err=True)
        click.echo("  game-hosted:     players are Python files that the game runs", err=True)
        answers["player_runtime"] = _ask("Player runtime", choices.DEFAULT_RUNTIME, choices.checked_runtime)
    if "seats" not in given:
        answers["seats"] = _ask(
            "Seats, as a count or MIN-MAX",
            choices.KINDS[kind].usual_seats,
            lambda seats: choices.checked_seats(seats, kind),
        )
    if "owner" not in given:
        answers["owner"] = _ask("Owner, shown to players", choices.usual_owner(), choices.checked_owner)
    return answers


def _ask(question: str, default: str | None, check: Callable[[str], object]) -> str:
    def accept(answer: str) -> str:
        try:
            check(answer.strip())
        except UsageError as error:
            raise click.BadParameter(f"{error.message} {error.remedy}") from None
        return answer.strip()

    return str(click.prompt(question, default, value_proc=accept, err=True))
