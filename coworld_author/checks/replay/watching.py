"""Judges one visit to a replay viewer, local or hosted. Each stage stands on those before it."""

from collections.abc import Callable, Iterator
from typing import Literal

from coworld_author.checks import visits
from coworld_author.checks.declaration import Outcome, Seen, Unchecked, as_warning, fail, warn
from coworld_author.evidence.browser import Visit
from coworld_author.evidence.episode import Episode
from coworld_author.report.record import Finding

Stage = Literal["assets", "errors", "draws", "advances"]

FIXES: dict[Stage, str] = {
    "assets": "Put every file in the bundle, and name it and any socket by a URL relative to the page.",
    "errors": "Open the viewer with `coworld-author replay`, and mend the first error in the browser's console.",
    "draws": "Read the replay's URL from `#replay=`, fetch it, and draw its first frame without waiting for a click.",
    "advances": "Start playback on load, keep the timer going after each frame, and go back to the start at the end.",
}

# Loading alone goes through a few texts or drawings.
_STATES_OF_A_PLAYED_REPLAY = 5


def viewer_outcomes(episode: Episode) -> Iterator[Outcome]:
    """Everything that is wrong with the episode's viewer, or that it plays."""
    visit = visits.watched(episode, "replay")
    if isinstance(visit, Unchecked):
        yield visit
    elif stop := first_stop(episode, visit):
        yield stop[1]
    else:
        yield from (judge_stage(stage, episode, visit) for stage in FIXES)


def judge_stage(stage: Stage, episode: Episode, visit: Visit) -> Outcome:
    outcome = _JUDGES[stage](visit)
    if not isinstance(outcome, Finding):
        return outcome
    outcome.episode, outcome.remedy = episode.name, outcome.remedy or FIXES[stage]
    outcome.exhibits += visits.screenshot(episode, visit)
    return outcome


def first_stop(episode: Episode, visit: Visit) -> tuple[Stage, Finding | Unchecked] | None:
    """The first stage that leaves the later ones in doubt. A lost asset does not, if the viewer plays without it."""
    for stage in () if _works(visit) and visit.advanced else FIXES:
        outcome = judge_stage(stage, episode, visit)
        if isinstance(outcome, Unchecked) or (isinstance(outcome, Finding) and outcome.severity == "fail"):
            return stage, outcome
    return None


def _moved(visit: Visit) -> bool:
    return len(visit.changes) >= 2 or max(visit.text_states, visit.drawings) >= _STATES_OF_A_PLAYED_REPLAY


def _works(visit: Visit) -> bool:
    return visit.drew and _moved(visit) and not (visit.raised or visit.hung or visit.lacks_replay or visit.says_loading)


def _assets(visit: Visit) -> Outcome:
    works = _works(visit)
    misses = sorted(visit.misses, key=lambda miss: not visits.is_essential(miss))
    if not works and (socket := next(visits.stray_sockets(visit), None)):
        return fail(f"The viewer opens its socket at {socket}.")
    # Libraries try eval() to learn whether they may use it.
    misses = [miss for miss in misses if miss.url != "eval" or "EvalError" in "".join(visit.errors + visit.console)]
    essential = bool(misses) and visits.is_essential(misses[0]) and misses[0].kind != "replay"
    if not works and not essential and (excuse := visits.not_the_pages_doing(visit)):
        return excuse
    if not misses:
        return Seen()
    finding = fail(f"The viewer lacks an asset: {visits.describe(misses[0])}.", exhibits=[visits.listed(misses)])
    # A missing font spoils no playback, so whatever does is left to the later stages.
    cosmetic = all(miss.kind in ("font", "style", "img") for miss in misses)
    return finding if essential or not (works or cosmetic) else as_warning(finding)


def _errors(visit: Visit) -> Outcome:
    if visit.errors:
        return fail(f"The viewer raised an error: {visits.first_error(visit)}.", exhibits=[visits.console(visit)])
    if posted := visit.first_posted("error"):
        message = f"The viewer reported that it cannot show the replay: {posted.message[:200].rstrip('.')}."
        return fail(message, exhibits=[visits.console(visit)])
    if visit.hung:
        return fail("The viewer's script never gave way: the page stopped answering.", "Look for an endless loop.")
    return Seen()


def _draws(visit: Visit) -> Outcome:
    if not visit.drew:
        return fail("The viewer stayed blank.", exhibits=[visits.console(visit)])
    if visit.lacks_replay:
        return fail("The viewer never fetched the replay that `#replay=` names.", exhibits=[visits.console(visit)])
    if all(shot.canvas_blank for shot in visit.shots):
        return warn("The viewer's main canvas stayed empty, though the page around it was drawn.")
    return Seen()


def _advances(visit: Visit) -> Outcome:
    if visit.advanced:
        return Seen(f"The picture changed {len(visit.changes)} times in {visit.seconds:.1f} s, with no input.")
    if _moved(visit) and visit.says_loading:
        remedy = "Take the notice away once the first frame is drawn. If loading is this slow, raise --timeout-seconds."
        return warn(
            "The viewer has its replay and still says that it is loading; only a spinner may be moving.", remedy
        )
    if _moved(visit) and visit.ending == "stopped":
        return Seen()  # That it stopped is for replay.viewer-loops to say.
    if _moved(visit):
        return warn("The viewer played for a moment, then stood still: it froze, or it ended and did not start again.")
    if visit.changed_late:
        return Unchecked("The viewer's picture changed only once; raise --timeout-seconds to watch for longer.")
    remedy = f"{FIXES['advances']} If it pauses this long on purpose, raise --timeout-seconds."
    showing = f" It shows: {visit.shown_error[:200]}" if visit.shown_error else ""
    return fail(f"Left alone, the viewer stays on one picture.{showing}", remedy, exhibits=[visits.console(visit)])


_JUDGES: dict[Stage, Callable[[Visit], Outcome]] = {
    "assets": _assets,
    "errors": _errors,
    "draws": _draws,
    "advances": _advances,
}
