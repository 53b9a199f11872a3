"""The files of a generated project that are not the author's."""

import shlex
from collections.abc import Iterator

from coworld_author.checks.manifest.common import warning
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, check
from coworld_author.manifest.text import counted
from coworld_author.report.record import Cause


@check(
    "manifest.plumbing",
    "No upgrade of the plumbing is left unfinished",
    why="The plumbing is the part of a generated project that its author does not edit. It keeps its template's faults "
    "until `upgrade` is run. Being out of date only gives a hint, which does not fail `--strict`. A conflict or a "
    "damaged lock file warns.",
    fix="Run `coworld-author upgrade`, and settle what it names.",
    commands=("validate",),
)
def plumbing(case: Case) -> Iterator[Outcome]:
    facts = case.plumbing
    if facts is None:
        yield Skip("It applies to projects that `new` wrote.")
    elif facts.is_newer:
        yield Seen(f"A later coworld-author wrote the plumbing in {facts.folder}. Install that one.", Cause.OUT_OF_DATE)
    elif facts.problems:
        yield from map(warning, facts.problems)
    elif facts.files_behind:
        yield Seen(
            f"The plumbing is out of date: the template has changed in {counted(facts.files_behind, 'file')}. "
            f"Run `coworld-author upgrade {shlex.quote(facts.folder)}`; with --dry-run it shows its plan.",
            Cause.OUT_OF_DATE,
        )
    else:
        yield Seen()
