"""What spectators and newcomers meet: the hosted viewer, and what only a person's own word can tick."""

from collections.abc import Iterator

from coworld_author.checks.hosted.common import EPISODES, hosted_check, of_the_release, unread
from coworld_author.checks.replay.visits import viewer_outcomes
from coworld_author.evidence.hosted_record import Attestable, Gap, HostedRecord, hosted_side
from coworld_author.evidence.hosted_shapes import ReplaySession
from coworld_author.evidence.terms import Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Unchecked, warn
from coworld_author.judge.played import Together, episodes_of
from coworld_author.report.record import Finding


def _attested(hosted: HostedRecord, item: Attestable, task: str) -> Outcome:
    word = hosted.attestations.get(item)
    if word is None:
        return Unchecked(f"This needs a person: {task}, then add --attest {item}.")
    if word.coworld_id != hosted.coworld_id:
        return warn(f"{word.by} attested this for {word.coworld_id}, not for this release.")
    return Seen(f"Attested by {word.by} at {word.at}.")


@hosted_check(
    "hosted.replay-watched",
    "A person watched a hosted replay from start to finish",
    why="No program can tell that a replay matches its scores, keeps private things private, and clearly ends.",
    fix="Watch a replay of this release, then add --attest replay-watched.",
    needs={Need.VIEWER_LINK},
)
@of_the_release
def replay_watched(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    yield _attested(hosted, "replay-watched", "see that a replay matches its scores, leaks nothing and clearly ends")


@hosted_check(
    "hosted.docs-read",
    "A person found the docs enough for a newcomer",
    why="Player authors have only the public docs to start from.",
    fix="Read this release's docs as a newcomer would, then add --attest docs-read.",
)
@of_the_release
def docs_read(case: Case, hosted: HostedRecord) -> Iterator[Outcome]:
    yield _attested(hosted, "docs-read", "see that a newcomer could write a player from the docs alone")


@hosted_check(
    "hosted.viewer",
    "The hosted viewer starts and advances",
    why="Hosted, the viewer and its replay come from other origins, and nothing on the platform checks that it plays.",
    fix="Open the link in the checklist with the browser's console showing; `certify` tries the same viewer locally.",
    on=Together(*EPISODES),
    needs={Need.BROWSER},
)
def viewer(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case)
    sessions = [(episode, reply.read(ReplaySession)) for episode in episodes if (reply := hosted_side(episode).viewer)]
    if not sessions:
        obstacle = case.run.obstacle if case.run else None
        yield from gaps[:1] or [Unchecked(obstacle or "No episode has a whole replay, and an address for it, to open.")]
    for episode, session in sessions:
        if isinstance(session, Gap):
            yield unread("The viewer's address", session.detail)
        elif session.ready:
            yield from viewer_outcomes(episode)
        else:
            # The platform is still starting a container for it, and a page that is not up yet is no fault.
            seen = list(viewer_outcomes(episode))
            played = not any(isinstance(outcome, Finding) for outcome in seen)
            yield from seen if played else [Unchecked("The platform had not finished starting the viewer; try again.")]
