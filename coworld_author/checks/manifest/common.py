"""What the manifest checks share."""

from collections.abc import Callable, Iterable, Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Judge, Outcome, Seen, Unchecked, fail
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.source import ManifestSource
from coworld_author.manifest.text import Problem
from coworld_author.report.record import Finding, Location


def on_the_model(judge: Callable[[ManifestSource, Manifest], Iterable[Outcome]]) -> Judge:
    """Make a check that waits for a readable manifest, and that passes when it has nothing to say about it."""

    def judged(case: Case) -> Iterator[Outcome]:
        if case.source.manifest is None:
            yield waiting_for(case.source, "manifest.syntax" if case.source.syntax_problem else "manifest.shape")
        else:
            yield from list(judge(case.source, case.source.manifest)) or [Seen()]

    return judged


def waiting_for(source: ManifestSource, check_id: str) -> Unchecked:
    return Unchecked(f"Fix {check_id} in {source.name} first.")


def refused(message: str, location: Location, remedy: str = "") -> Finding:
    """A failure at which the official `coworld certify` would stop too."""
    return fail(message, remedy, location=location, official_refuses=True)


def failing(problem: Problem, *, official_refuses: bool = False) -> Finding:
    return fail(problem.message, problem.remedy, location=problem.location, official_refuses=official_refuses)
