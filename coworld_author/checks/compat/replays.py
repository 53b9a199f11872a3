"""Whether the new viewer can show a replay of the previous version."""

from collections.abc import Iterator

from coworld_author.checks.compat.common import comparison_of, compat_check
from coworld_author.checks.replay import visits
from coworld_author.evidence.browser import NOT_SERVED, Visit, browser_record, visit_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.previous import Part
from coworld_author.evidence.terms import Need
from coworld_author.judge.declaration import Case, Outcome, Seen, Unchecked, warn
from coworld_author.report.record import Cause, Finding

_FEW_PICTURES = 2


@compat_check(
    "compat.replays",
    "The new viewer shows an old replay",
    why="People open saved replays with the newest viewer. The platform keeps each version's own, so this only warns.",
    fix="Let the viewer read the old form too, or say plainly that the replay is of an earlier version.",
    needs={Need.PREVIOUS, Need.PREVIOUS_REPLAY},
)
def replays(case: Case) -> Iterator[Outcome]:
    if isinstance(comparison := comparison_of(case), Unchecked):
        yield comparison
        return
    old, new = comparison.get(Part.PREVIOUS), comparison.get(Part.NEW)
    visit = visit_of(old, "ending") if old else None
    if old is None or visit is None:
        yield Unchecked("No replay of the previous version was opened in the new viewer.")
        return
    control = visit_of(new, "ending") if new else None
    outcome = _shown(case, old, visit, control)
    if not isinstance(outcome, Finding):
        yield outcome
    elif new is None or control is None or isinstance(_shown(case, new, control, None), Finding) or control.trouble:
        yield Unchecked("The viewer was not seen to play the new version's own replay either; see the replay checks.")
    else:
        message = f"The new viewer cannot show a replay of the previous version. {outcome.message}"
        yield warn(message, episode=old.name, exhibits=outcome.exhibits)


def _shown(case: Case, episode: Episode, visit: Visit, control: Visit | None) -> Outcome:
    if visit.trouble:
        if visit.trouble.startswith(NOT_SERVED):
            return warn(visit.trouble)
        record = browser_record(episode)
        return Unchecked(visit.trouble, None if record and record.browser else Cause.NO_CAPABILITY)
    if visit.fault:
        return visits.judge_step("errors", episode, visit)
    if visit.playthrough is None:
        return visits.why_it_never_played(episode, visit)
    usual = control.playthrough if control else None
    if visit.ending == "stopped" and usual and visit.playthrough.states <= _FEW_PICTURES < usual.states:
        message = f"It stays on one picture.{visits.what_it_says(visit)}"
        return warn(message, exhibits=[visits.console(visit), *visits.screenshot(episode, visit)])
    if visit.ending == "unfinished":
        return Seen(f"The first {visit.playthrough.seconds:g} s of an old replay were seen to play.")
    return Seen("An old replay was seen to its end.")
