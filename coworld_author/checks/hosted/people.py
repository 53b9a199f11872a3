"""What only a person can judge. Nothing but their own word ticks these."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, check, warn
from coworld_author.checks.hosted.common import VERIFYING, of_the_release
from coworld_author.evidence.hosted_record import Attestable, HostedRecord


def _attested(hosted: HostedRecord, item: Attestable, task: str) -> Outcome:
    word = hosted.attestations.get(item)
    if word is None:
        return Unchecked(f"This needs a person: {task}, then add --attest {item}.")
    if word.coworld_id != hosted.coworld_id:
        return warn(f"{word.by} attested this for {word.coworld_id}, not for this release.")
    return Seen(f"Attested by {word.by} at {word.at}.")


@check(
    "hosted.replay-watched",
    "A person watched a hosted replay from start to finish",
    why="No program can tell that a replay matches its scores, keeps private things private, and clearly ends.",
    fix="Watch a replay of this release, then add --attest replay-watched.",
    commands=VERIFYING,
    needs=("viewer-link",),
)
@of_the_release
def replay_watched(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    yield _attested(hosted, "replay-watched", "see that a replay matches its scores, leaks nothing and clearly ends")


@check(
    "hosted.docs-read",
    "A person found the docs enough for a newcomer",
    why="Player authors have only the public docs to start from.",
    fix="Read this release's docs as a newcomer would, then add --attest docs-read.",
    commands=VERIFYING,
)
@of_the_release
def docs_read(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    yield _attested(hosted, "docs-read", "see that a newcomer could write a player from the docs alone")
