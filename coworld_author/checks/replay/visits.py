"""Judges one visit of a browser to a page. A viewer is judged in steps, each of which stands on those before it."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from coworld_author.evidence.browser import Fault, Miss, Shot, Visit, VisitName, visit_of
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

_MISS_FIXES = {
    "status": "Ship that file with the page, or correct its name.",
    "outside-prefix": "Name it by a URL relative to the page, with no `/` in front.",
    "policy": "Put it in the bundle as a file: the policy allows no other host's code or fonts, and no eval().",
    "fenced": "Ship that file with the page, so that it needs no other host.",
}
_IF_SLOW = "If it is only slow to load, raise --timeout-seconds."
ENDLESS_SCRIPT_FIX = f"Look for an endless loop, and move long work to a worker. {_IF_SLOW}"
_GRAPHICS = re.compile(r"webgl|webgpu", re.I)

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


def what_it_says(visit: Visit) -> str:
    """A sentence to append to a finding, since a page that does not play often says why. It may be empty."""
    posted = visit.first_posted("error")
    if posted and posted.message:
        return f" It reports: {posted.message[:200]}"
    if shown := " / ".join(visit.last_text or visit.text):
        return f" It shows: {shown[:200]}"
    if visit.errors:
        return f" It raises: {first_error(visit)}"
    logged = " ".join(visit.console[0].split()) if visit.console else ""
    return f" It logs: {logged[:200]}" if logged else ""


def miss_fix(miss: Miss) -> str:
    return _MISS_FIXES.get(miss.cause, "")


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


def _is_linked(miss: Miss) -> bool:
    """A page may probe for an optional file or fall back to another font, but it does not link these in vain."""
    return miss.kind in ("document", "script", "stylesheet", "image", "media")


def is_essential(miss: Miss) -> bool:
    return miss.cause == "outside-prefix" or (miss.cause == "status" and _is_linked(miss))


def not_the_pages_doing(visit: Visit) -> Unchecked | None:
    """Why a page that broke here might work once hosted."""
    for miss in visit.misses:
        unavailable = miss.cause == "status" and miss.detail not in ("404", "410", "400", "500")
        if miss.cause in ("fenced", "network") or miss.kind == "replay" or unavailable:
            return Unchecked(f"The page could not be judged: {describe(miss)}.")
    if visit.webgl == "refused":
        return Unchecked("The page needs WebGL, which this browser could not give it; try another machine.")
    # What a worker is refused shows only in its complaint.
    complaints = [*visit.errors, *visit.console, *(message.message for message in visit.posted)]
    if visit.webgl is None and (complaint := next(filter(_GRAPHICS.search, complaints), None)):
        said = " ".join(complaint.split())[:200]
        return Unchecked(f"The page may need graphics that this browser lacks ({said}); try another machine.")
    if visit.hung and visit.webgl:
        return Unchecked("The page's WebGL is too heavy to draw without a GPU; raise --timeout-seconds.")
    return None


def not_seen_to_end(episode: Episode, visit: Visit) -> Unchecked:
    start, seen = f"The replay of {episode.name} was not seen to its end", visit.playthrough
    if seen is None:
        return Unchecked(f"{start}; raise --budget-seconds.")
    if fault := seen.fault:
        what = "stopped answering" if fault.kind == "hung" else f"broke ({fault.message[:120]})"
        control = "it did not" if fault.control == "did-not-repeat" else "there was no time to try; use --watch-to-end"
        return Unchecked(
            f"{start}. With its clock run fast the viewer {what} after {fault.at:g} s. At real speed {control}."
        )
    pace = ", since a worker, a socket or a video keeps it to real time" if seen.keeps_real_time else ""
    return Unchecked(
        f"{start}, only for {seen.seconds:g} s{pace}. --watch-to-end watches for as long as --budget-seconds allows."
    )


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
    opening = visit.model_copy(update={"playthrough": None})
    for step in () if _works(visit) and visit.advanced else FIXES:
        outcome = judge_step(step, episode, opening)
        if isinstance(outcome, Unchecked) or (isinstance(outcome, Finding) and outcome.severity == "fail"):
            return step, outcome
    return None


def why_it_never_played(episode: Episode, visit: Visit) -> Finding | Unchecked:
    stop = first_stop(episode, visit)
    return stop[1] if stop else Unchecked(f"The viewer did not finish loading the replay of {episode.name}.")


def _moved(visit: Visit) -> bool:
    return len(visit.changes) >= 2 or max(visit.text_states, visit.drawings) >= _STATES_OF_A_PLAYED_REPLAY


def _works(visit: Visit) -> bool:
    return visit.drew and _moved(visit) and not (visit.broken or visit.hung or visit.lacks_replay or visit.says_loading)


def _assets(visit: Visit) -> Outcome:
    works = _works(visit)
    said = "" if works else what_it_says(visit)
    if not works and visit.stray_sockets and not visit.expects_replay:
        socket = visit.stray_sockets[0]
        return fail(
            f"The viewer opens its socket at {socket.url[:200]}, {_SOCKET_PLACES[socket.place]}.{said}",
            "Derive the socket's URL from the page's own: `new URL('../replay', location.href)`, as ws.",
        )
    misses = sorted(visit.misses, key=lambda miss: not is_essential(miss))
    # Libraries try eval() to learn whether they may use it.
    misses = [miss for miss in misses if miss.url != "eval" or "EvalError" in "".join(visit.errors + visit.console)]
    essential = bool(misses) and is_essential(misses[0]) and misses[0].kind != "replay"
    if not works and not essential and (excuse := not_the_pages_doing(visit)):
        return excuse
    # The contract asks a bundle to name its files by relative URLs, whether or not it plays without them.
    absolute = [miss for miss in misses if miss.cause == "outside-prefix" and _is_linked(miss)]
    # A missing font spoils no playback, so whatever does is left to the later steps.
    cosmetic = not essential and all(miss.kind in ("font", "style", "img") for miss in misses)
    if absolute or not (works or cosmetic):
        return _lacks((absolute or misses)[0], misses, said)
    if advice := _where_it_would_break(visit):
        return advice
    return _lacks(misses[0], misses, "").as_warning() if misses else Seen()


def _lacks(miss: Miss, misses: list[Miss], said: str) -> Finding:
    return fail(f"The viewer lacks an asset: {describe(miss)}.{said}", miss_fix(miss), exhibits=[listed(misses)])


def _where_it_would_break(visit: Visit) -> Finding | None:
    """No written contract says where the platform serves a game's own page, or that a replay is never proxied."""
    if visit.left_prefix:
        return warn(
            f"/client/replay asks for {visit.left_prefix[0][:200]}, outside the path prefix that the platform serves "
            "it under, so hosted replays can be blank or incomplete.",
            "Name each file and socket by a URL relative to the page, such as `../replay`.",
        )
    if visit.replay_origin == "own":
        return warn(
            "The viewer takes a replay from its own origin, but not from the platform's public bucket, "
            "where hosted replays usually are.",
            "Fetch the whole URL in `#replay=`, with no credentials, and let the bucket's origin through any check.",
        )
    return None


def _later_error(fault: Fault) -> Finding:
    when, said = f"About {fault.at:.0f} s into the replay", fault.message[:200].rstrip(".") or "it gives no reason"
    if fault.kind == "hung":
        return fail(f"{when}, the viewer's script never gave way: the page stopped answering.", ENDLESS_SCRIPT_FIX)
    did = "raised an error" if fault.kind == "raised" else "reported that it cannot go on"
    return fail(f"{when}, the viewer {did}: {said}.", exhibits=[Exhibit(label="Browser console", text=fault.stack)])


def _errors(visit: Visit) -> Outcome:
    if visit.fault:
        return _later_error(visit.fault)
    if visit.errors and not visit.broken and not visit.hung:
        return warn(f"The viewer raised an error, and played on: {first_error(visit)}.", exhibits=[console(visit)])
    if visit.errors and visit.broken:
        said = what_it_says(visit) if visit.last_text else ""
        return fail(f"The viewer raised an error: {first_error(visit)}.{said}", exhibits=[console(visit)])
    if posted := visit.first_posted("error"):
        reason = posted.message or " / ".join(visit.last_text) or "it gives no reason"
        return fail(
            f"The viewer reported that it cannot show the replay: {reason[:200].rstrip('.')}.",
            "Open the replay with `coworld-author replay`, and see that the viewer reads what the game writes.",
            exhibits=[console(visit)],
        )
    if visit.hung:
        message = f"The viewer's script never gave way: the page stopped answering.{what_it_says(visit)}"
        return fail(message, ENDLESS_SCRIPT_FIX)
    if visit.ending == "unfinished" and visit.playthrough:
        return Seen(f"Only the first {visit.playthrough.seconds:g} s of the replay were seen.")
    return Seen()


def _draws(visit: Visit) -> Outcome:
    said = what_it_says(visit)
    if not visit.drew:
        remedy = FIXES["draws"] if visit.lacks_replay else "Draw the first frame without waiting for a click."
        return fail(f"The viewer stayed blank.{said}", f"{remedy} {_IF_SLOW}", exhibits=[console(visit)])
    if visit.lacks_replay:
        message = f"The viewer never fetched the replay that `#replay=` names.{said}"
        return fail(message, f"{FIXES['draws']} {_IF_SLOW}", exhibits=[console(visit)])
    if all(shot.canvas_blank for shot in visit.shots):
        message = f"The viewer's main canvas stayed empty, though the page around it was drawn.{said}"
        return warn(message, "See that the canvas has a size, and that each frame is drawn on it.")
    return Seen()


def _advances(visit: Visit) -> Outcome:
    if visit.advanced:
        return Seen(f"The picture changed {len(visit.changes)} times in {visit.seconds:.1f} s, with no input.")
    if _moved(visit) and visit.says_loading:
        remedy = "Take the notice away once the first frame is drawn. If loading is this slow, raise --timeout-seconds."
        return warn(
            "The viewer has its replay and still says that it is loading; only a spinner may be moving.", remedy
        )
    if _moved(visit) and (visit.ending in ("stopped", "looped") or visit.fault):
        return Seen()  # What came of it is for replay.viewer-loops and replay.viewer-errors to say.
    if _moved(visit):
        return warn("The viewer played for a moment, then stood still: it froze, or it ended and did not start again.")
    if visit.changed_late:
        return Unchecked("The viewer's picture changed only once; raise --timeout-seconds to watch for longer.")
    remedy = f"{FIXES['advances']} If it pauses this long on purpose, raise --timeout-seconds."
    if visit.says_loading:
        remedy = f"Open it with `coworld-author replay`, and find where loading stops. {_IF_SLOW}"
    message = f"Left alone, the viewer stays on one picture.{what_it_says(visit)}"
    return fail(message, remedy, exhibits=[console(visit)])


_JUDGES: dict[Step, Callable[[Visit], Outcome]] = {
    "assets": _assets,
    "errors": _errors,
    "draws": _draws,
    "advances": _advances,
}
