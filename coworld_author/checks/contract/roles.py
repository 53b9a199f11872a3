"""The supporting roles, and the links that a manifest gives."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.causes import log_exhibit
from coworld_author.checks.declaration import Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.checks.played import CERTIFYING, why_nothing


@check(
    "contract.commissioner",
    "Each commissioner answers a request to schedule rounds",
    why="A league with a commissioner schedules nothing unless that container answers on /round.",
    fix="Serve /healthz and /round on port 8080, and reply with a `schedule_rounds_response`.",
    commands=CERTIFYING,
    needs=("commissioner",),
    step="supporting-roles",
)
def commissioner(case: Case) -> Iterator[Outcome]:
    run = case.evidence.run if case.evidence else None
    if case.source.manifest and not case.source.manifest.commissioner:
        yield Skip("The game has no commissioner.")
    elif run and run.runtime == "process":
        yield Unchecked("A commissioner is only started in Docker; certify with --runtime docker.")
    elif run is None or not run.commissioners:
        yield why_nothing(case)
    for record in run.commissioners if run else ():
        if record.reply.ok:
            yield Seen()
        else:
            yield fail(
                f"The commissioner failed its probe: {record.reply.detail}.",
                location=case.source.locate("commissioner", record.index),
                exhibits=[log_exhibit("Commissioner log", record.log)],
                official_refuses=True,
            )


@check(
    "contract.links",
    "Source and documentation links lead somewhere",
    why="Players follow these links. A private repository answers 404 and is allowed, so this only warns.",
    fix="Correct the link, or push the commit that it names.",
    commands=CERTIFYING,
    needs=("links",),
    step="source-resolves",
)
def links(case: Case) -> Iterator[Outcome]:
    found = case.evidence.run.links if case.evidence else None
    if not found:
        yield Skip("Links are looked up only with --online." if found is None else "The manifest has no links.")
    for link in found or ():
        if link.status is None or link.status == 429 or link.status >= 500:
            yield Unchecked(f"{link.url} could not be looked up ({link.error or f'HTTP {link.status}'}).")
        elif link.status >= 400:
            yield warn(f"{link.url} answers {link.status}.", location=case.source.locate(*link.used_at))
        else:
            yield Seen()
