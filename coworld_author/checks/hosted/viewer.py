"""The viewer that the platform serves."""

from collections.abc import Iterator

from coworld_author.checks.case import Case
from coworld_author.checks.declaration import Outcome, Unchecked, check
from coworld_author.checks.hosted.common import VERIFYING, unread
from coworld_author.checks.played import episodes_of
from coworld_author.checks.replay.watching import viewer_outcomes
from coworld_author.evidence.hosted_record import Gap, hosted_side
from coworld_author.evidence.hosted_shapes import ReplaySession
from coworld_author.report.record import Finding


@check(
    "hosted.viewer",
    "The hosted viewer starts and advances",
    why="Hosted, the viewer and its replay come from other origins, and nothing on the platform checks that it plays.",
    fix="Open the link in the checklist with the browser's console showing; `certify` tries the same viewer locally.",
    commands=VERIFYING,
    needs=("ordinary", "seeded", "browser"),
)
def viewer(case: Case) -> Iterator[Outcome]:
    episodes, gaps = episodes_of(case)
    sessions = [(episode, reply.read(ReplaySession)) for episode in episodes if (reply := hosted_side(episode).viewer)]
    if not sessions:
        obstacle = case.evidence.run.obstacle if case.evidence else None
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
