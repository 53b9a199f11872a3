"""Hands hosted checks their evidence, or the reason that it is missing."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Command, Judge, Outcome, Skip, Unchecked
from coworld_author.checks.played import why_nothing
from coworld_author.evidence.hosted_record import HostedRecord
from coworld_author.evidence.hosted_shapes import Release

VERIFYING: tuple[Command, ...] = ("verify",)
EPISODES = ("ordinary", "seeded")

REQUEST_ONLY = Skip("One request was judged alone; give the release's cow_ id to judge this.")


def hosted_of(case: Case) -> HostedRecord:
    assert case.evidence and case.evidence.run.hosted
    return case.evidence.run.hosted


def release_of(hosted: HostedRecord) -> Release | None:
    release = hosted.release.read(Release) if hosted.release else None
    return release if isinstance(release, Release) else None


def of_the_release(judge: Callable[[Case, HostedRecord], Iterable[Outcome]]) -> Judge:
    """For what concerns the release as a whole. Yielding nothing means that collection stopped before it."""

    @wraps(judge)
    def judged(case: Case) -> Iterator[Outcome]:
        hosted = hosted_of(case)
        yield from [REQUEST_ONLY] if hosted.request_only else list(judge(case, hosted)) or [why_nothing(case)]

    return judged


def unread(what: str, detail: str) -> Unchecked:
    return Unchecked(f"{what} could not be had: {detail}.")
