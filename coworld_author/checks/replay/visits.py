"""Judges one visit of a browser to a page. A viewer is judged in steps, each of which stands on those before it."""

from collections.abc import Callable, Iterator
from typing import Literal

from coworld_author.evidence.browser import Miss, Shot, Visit, VisitName, visit_of
from coworld_author.evidence.episode import Episode
from coworld_author.evidence.folder import EPISODES
from coworld_author.judge.declaration import Outcome, Seen, Unchecked, fail, warn
from coworld_author.report.record import Exhibit, Finding

_SOCKET_PLACES = {"outside-prefix": "outside the path prefix", "elsewhere": "on another host"}
Step = Literal["assets", "errors", "draws", "advances"]

FIXES: dict[Step, str] = {
    "assets": "Put every file in the bundle, and name it and any socket by a URL relative to the page.",
    "errors": "Open the viewer with `coworld-author replay`, and mend the first error in the browser's console.",
    "draws": "Read the replay's URL from `#replay=`, fetch it, and draw its first frame without waiting for a click.",
    "advances": "Start playback on load, keep the timer going after each frame, and go back to the start at the end.",
}

# Loading alone goes through a few texts or drawings.
_STATES_OF_A_PLAYED_REPLAY = 5


def watched(episode: Episode, name: VisitName) -> Visit | Unchecked:
    visit = visit_of(episode, name)
    if visit is None:
        return Unchecked(f"No browser opened the pages of episode {episode.name}.")
    return Unchecked(visit.trouble) if visit.trouble else visit


def screenshot(episode: Episode, visit: Visit, shot: Shot | None = None) -> list[Exhibit]:
    """The visit's last picture, unless another is given."""
    shot = shot or next(reversed(visit.pictured), None)
    if shot is None or shot.file is None:
        return []
    path = f"{EPISODES}/{episode.folder.name}/{shot.file}"
    return [Exhibit(label=f"The page at {visit.width} px, after {shot.at:.1f} s", text=path, image=path)]


def console(visit: Visit) -> Exhibit:
    return Exhibit(label="Browser console", text="\n".join([*visit.errors, *visit.console]))


def first_error(visit: Visit) -> str:
    return visit.errors[0].partition("\n")[0][:200].rstrip(".")


def describe(miss: Miss) -> str:
    url = miss.url[:200]
    if miss.cause == "policy":
        what = {"eval": "eval()", "data": "a data: URL", "blob": "a blob: URL"}.get(url, url)
        return f"{what} ({miss.kind}) is blocked by the platform's Content-Security-Policy"
    return {
        "status": f"{url} answered {miss.detail}",
        "outside-prefix": f"{url} is outside the path prefix that the platform serves it under",
        "fenced": f"{url} is on another host, which pages under test may not reach",
        "network": f"{url} could not be fetched ({miss.detail})",
    }[miss.cause]


def listed(misses: list[Miss]) -> Exhibit:
    return Exhibit(label="Failed requests", text="\n".join(map(describe, misses)) if len(misses) > 1 else "")


def is_essential(miss: Miss) -> bool:
    """A page may probe for an optional file or fall back to another font, but it does not link these in vain."""
    linked = miss.kind in ("document", "script", "stylesheet", "image", "media")
    return miss.cause == "outside-prefix" or (miss.cause == "status" and linked)


def stray_sockets(visit: Visit) -> Iterator[str]:
    """Sockets that would not reach the game once hosted, unless another one does."""
    if not any(use.place in ("prefix", "address") for use in visit.sockets):
        yield from (f"{use.url[:200]}, {_SOCKET_PLACES[use.place]}" for use in visit.sockets)


def not_the_pages_doing(visit: Visit) -> Unchecked | None:
    """Why a page that broke here might work once hosted."""
    for miss in visit.misses:
        unavailable = miss.cause == "status" and miss.detail not in ("404", "410", "400", "500")
        if miss.cause in ("fenced", "network") or miss.kind == "replay" or unavailable:
            return Unchecked(f"The page could not be judged: {describe(miss)}.")
    if visit.webgl == "refused":
        return Unchecked("The page needs WebGL, which this browser could not give it; try another machine.")
    if visit.hung and visit.webgl:
        return Unchecked("The page's WebGL is too heavy to draw without a GPU; raise --timeout-seconds.")
    return None


def viewer_outcomes(episode: Episode) -> Iterator[Outcome]:
    """Everything that is wrong with the episode's viewer, or that it plays."""
    visit = watched(episode, "replay")
    if isinstance(visit, Unchecked):
        yield visit
    elif stop := first_stop(episode, visit):
        yield stop[1]
    else:
        yield from (judge_step(step, episode, visit) for step in FIXES)


def judge_step(step: Step, episode: Episode, visit: Visit) -> Outcome:
    outcome = _JUDGES[step](visit)
    if isinstance(outcome, Finding):
        outcome.episode, outcome.remedy = episode.name, outcome.remedy or FIXES[step]
        outcome.exhibits += screenshot(episode, visit)
    return outcome


def first_stop(episode: Episode, visit: Visit) -> tuple[Step, Finding | Unchecked] | None:
    """The first step that leaves the later ones in doubt. A lost asset does not, if the viewer plays without it."""
    for step in () if _works(visit) and visit.advanced else FIXES:
        outcome = judge_step(step, episode, visit)
        if isinstance(outcome, Unchecked) or (isinstance(outcome, Finding) and outcome.severity == "fail"):
            return step, outcome
    return None


def _moved(visit: Visit) -> bool:
    return len(visit.changes) >= 2 or max(visit.text_states, visit.drawings) >= _STATES_OF_A_PLAYED_REPLAY


def _works(visit: Visit) -> bool:
    return visit.drew and _moved(visit) and not (visit.raised or visit.hung or visit.lacks_replay or visit.says_loading)


def _assets(visit: Visit) -> Outcome:
    works = _works(visit)
    misses = sorted(visit.misses, key=lambda miss: not is_essential(miss))
    if not works and (socket := next(stray_sockets(visit), None)):
        return fail(f"The viewer opens its socket at {socket}.")
    # Libraries try eval() to learn whether they may use it.
    misses = [miss for miss in misses if miss.url != "eval" or "EvalError" in "".join(visit.errors + visit.console)]
    essential = bool(misses) and is_essential(misses[0]) and misses[0].kind != "replay"
    if not works and not essential and (excuse := not_the_pages_doing(visit)):
        return excuse
    if not misses:
        return Seen()
    finding = fail(f"The viewer lacks an asset: {describe(misses[0])}.", exhibits=[listed(misses)])
    # A missing font spoils no playback, so whatever does is left to the later steps.
    cosmetic = all(miss.kind in ("font", "style", "img") for miss in misses)
    return finding if essential or not (works or cosmetic) else finding.as_warning()


def _errors(visit: Visit) -> Outcome:
    if visit.errors:
        return fail(f"The viewer raised an error: {first_error(visit)}.", exhibits=[console(visit)])
    if posted := visit.first_posted("error"):
        message = f"The viewer reported that it cannot show the replay: {posted.message[:200].rstrip('.')}."
        return fail(message, exhibits=[console(visit)])
    if visit.hung:
        return fail("The viewer's script never gave way: the page stopped answering.", "Look for an endless loop.")
    return Seen()


def _draws(visit: Visit) -> Outcome:
    if not visit.drew:
        return fail("The viewer stayed blank.", exhibits=[console(visit)])
    if visit.lacks_replay:
        return fail("The viewer never fetched the replay that `#replay=` names.", exhibits=[console(visit)])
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
    posted = visit.first_posted("error")
    said = (posted and posted.message) or " / ".join(visit.text)
    showing = f" It shows: {said[:200]}" if said else ""
    return fail(f"Left alone, the viewer stays on one picture.{showing}", remedy, exhibits=[console(visit)])


_JUDGES: dict[Step, Callable[[Visit], Outcome]] = {
    "assets": _assets,
    "errors": _errors,
    "draws": _draws,
    "advances": _advances,
}
