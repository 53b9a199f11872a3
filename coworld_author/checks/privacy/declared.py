"""The secrets that the settings declare."""

import math
from collections.abc import Iterator

from coworld_author.analysis.secrets.advice import advice_for
from coworld_author.analysis.secrets.declared import Leak, Verdict, end_that_fits, finds_flag, settings_lines
from coworld_author.analysis.secrets.logged import in_the_log
from coworld_author.analysis.secrets.story import Story
from coworld_author.checks.privacy.common import (
    OTHER_DEALS,
    audience,
    exhibits_of,
    privates,
    unreadable,
    unwatched,
    verdicts,
)
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.terms import Kind
from coworld_author.judge.declaration import Case, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import TOO_MANY_FRAMES, Episodes, outgrew_its_recordings
from coworld_author.manifest.settings import SETTINGS_NAME
from coworld_author.report.record import Cause, Exhibit, Finding

_FIX = "Build each seat's view, and the public one, from only what it may see."
_ENDS = {
    "dead": "once its seat is dead",
    "replaced": "once its seat holds another value",
    "played": "after its seat's last move with it",
}


def _none_declared(case: Case) -> Skip | None:
    if case.profile.all_secrets:
        return None
    if advice := advice_for(privates(case)):
        lines = "\n\n".join(map(settings_lines, advice))
        told = f"Seats are told things that others are not, and {SETTINGS_NAME} declares no secret."
        return Skip(f"{told} To have a leak fail, add:\n\n{lines}", Cause.NOT_DECLARED)
    return Skip(f"{SETTINGS_NAME} names no `private_fields` under [game].")


@check(
    "privacy.fields",
    "Fields named as private reach only their own seat",
    why="Hidden state that is sent and merely not drawn is there for any player to read. A secret in the game's log "
    "only warns.",
    fix=_FIX,
    on=Episodes(Kind.ORDINARY, beside=OTHER_DEALS, runtime="platform-hosted"),
    unless=_none_declared,
    compares=True,
)
def fields(case: Case, episode: Episode) -> Iterator[Outcome]:
    for verdict in verdicts(case):
        held, path = verdict.held, verdict.held.secret.path
        main, leaks = held.stories[0], verdict.leaks()
        if leaks:
            yield _leak(verdict, leaks[0])
        if logged := in_the_log(held):
            yield warn(
                f"A seat's {path} is in the game's log during play.",
                "Anyone who can see an episode can read its log. Print secrets only once the game is over.",
                episode=logged.story.episode.name,
                exhibits=[Exhibit(label="The line", text=logged.line[:400])],
            )
        if held.secret.owner != "nobody" and not any(held.timelines.values()):
            yield Unchecked(f"No JSON frame to a seat has a value at {path}; check that path in {SETTINGS_NAME}.")
        elif held.secret.owner != "nobody" and not held.holdings:
            yield Unchecked(f"No seat's {path} was ever filled in, so no leak of it could show.")
        elif not finds_flag(held.secret, main):
            flag = held.secret.alive or held.secret.dead
            yield Unchecked(f"No frame has a value at {flag}; check that path in {SETTINGS_NAME}.")
        elif verdict.undecided and not leaks:
            yield Unchecked(f"Every seat was sent the same {path}, too seldom to tell a leak from a fair deal.")
        else:
            yield _unread(main) or Seen()


def _leak(verdict: Verdict, leak: Leak) -> Finding:
    path, (shown, _, holding), remedy = verdict.held.secret.path, leak.first, _FIX
    message = {
        "shown": f"A seat's {path} is {audience(shown.viewer)}.",
        "sent-to-all": f"Every seat is sent the same {path}, so it is nobody's secret.",
        "sent-to-several": f"Several seats are sent the same {path}, which only one may hold.",
        "sent-at-all": f"{path}, which nobody may see, is {'on /global' if shown.viewer is None else 'sent out'}.",
    }[leak.how]
    if end := end_that_fits(verdict, verdict.held.secret):
        is_a_table = any(each.path == path for each in holding.story.profile.secret.value)
        place = f"change its table in {SETTINGS_NAME} to" if is_a_table else f"add this to {SETTINGS_NAME}"
        remedy = f"It shows only {_ENDS[end.until]}. If the rules mean that, {place}:\n{settings_lines(end)}"
    episode = holding.story.episode.name
    return fail(message, remedy, episode=episode, slot=shown.viewer, exhibits=exhibits_of(leak.first))


def _unread(story: Story) -> Unchecked | None:
    """Fields are looked for in the recordings, which keep only so much."""
    if gap := unwatched([story]):
        return gap
    if story.horizon < math.inf or outgrew_its_recordings(story.episode):
        return Unchecked(TOO_MANY_FRAMES)
    if story.episode.record.spectator and not story.has_fields[None]:
        return Unchecked("The frames on /global are not JSON, so they were not searched.")
    if not any(story.has_fields[slot] for slot in story.slots):
        return Unchecked("The frames to the seats are not JSON, so they were not searched.")
    for viewer in story.viewers:
        if unreadable(story, viewer):
            place = "on /global" if viewer is None else "to the seats"
            return Unchecked(f"Some frames {place} are not JSON, so those were not searched.")
    return None
