"""The replay as a browser shows it."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from coworld_author.analysis.replays import encoding_fault
from coworld_author.checks.replay import visits
from coworld_author.checks.replay.visits import FIXES, Step, first_stop, judge_step
from coworld_author.evidence.browser import BROKEN_SEAT_KINDS, Visit, VisitName, is_name, visit_of
from coworld_author.evidence.episode import REPLAY, Episode
from coworld_author.evidence.terms import Ending, Kind, Need
from coworld_author.judge.declaration import Blocked, Case, Judge, Outcome, Seen, Skip, Unchecked, check, fail, warn
from coworld_author.judge.played import Episodes, did_not_finish, episodes_of
from coworld_author.judge.wording import led_by
from coworld_author.report.record import Exhibit, Finding

_SCROLL_TOLERANCE = 8
_ANY_NAME = "Treat a name as text of any length and script, and let the layout shrink to any width."


class _TheVisit(Episodes):
    """The function gets the one visit of this name among the episodes of these kinds, or of any others played `too`."""

    def __init__(self, name: VisitName, *kinds: Kind, too: Collection[Kind] = ()) -> None:
        super().__init__(beside=kinds)
        self._name, self._read = name, (*kinds, *too)

    def outcomes(self, case: Case, judge: Judge) -> Iterable[Outcome]:
        episodes, gaps = episodes_of(case, *self._read)
        episode = next((episode for episode in episodes if visit_of(episode, self._name)), None)
        if episode is None:
            return gaps or [why_unvisited(case, episodes)]
        if isinstance(visit := visits.watched(episode, self._name), Unchecked):
            return [visit]
        if first_stop(episode, visit) and episode.size(REPLAY) and encoding_fault(episode):
            return [Blocked("replay.intact")]
        return judge(case, episode, visit)


_watching = partial(check, on=_TheVisit("replay", Kind.SMOKE), needs={Need.BROWSER, Need.VIEWER})
_narrowing = partial(_watching, on=_TheVisit("narrow", Kind.ROSTER), needs={Need.BROWSER, Need.VIEWER_NARROW})


def _no_static_viewer(case: Case) -> Skip | None:
    manifest = case.source.manifest
    return Skip("It applies to a static replay viewer.") if manifest and not manifest.game.replay_viewer else None


def why_unvisited(case: Case, episodes: list[Episode]) -> Outcome:
    if case.evidence and case.evidence.run.obstacle:
        return Unchecked(case.evidence.run.obstacle)
    if all(episode.record.ending == Ending.DECLARED_FAILURE for episode in episodes):
        return Skip("The game declared a failure, which leaves no replay.")
    if any(episode.record.ending == Ending.FINISHED for episode in episodes):
        return Unchecked("There was no replay, or no viewer, that a browser could open.")
    return did_not_finish(episodes[0])


def _only_gzip_breaks_it(episode: Episode, visit: Visit) -> bool:
    plain = visit_of(episode, "uncompressed")
    stop = first_stop(episode, visit)
    return bool(
        stop and isinstance(stop[1], Finding) and plain and not plain.trouble and not first_stop(episode, plain)
    )


def _blocked(episode: Episode, visit: Visit, step: Step | None = None) -> Unchecked | None:
    """Why the smoke episode's visit cannot show this step, or anything that comes after them all."""
    stop = first_stop(episode, visit)
    if stop is None:
        return None
    if _only_gzip_breaks_it(episode, visit):
        return Blocked("replay.viewer-gzip")
    if step and list(FIXES).index(step) <= list(FIXES).index(stop[0]):
        return None
    return stop[1] if isinstance(stop[1], Unchecked) else Blocked(f"replay.viewer-{stop[0]}")


def blocked_by_smoke(case: Case, *, to_the_end: bool = False) -> Unchecked | None:
    """With `to_the_end`, for a check that needs the whole replay: an error late in the smoke episode's blocks it."""
    for episode in episodes_of(case, Kind.SMOKE)[0]:
        if (visit := visit_of(episode, "replay")) and not visit.trouble:
            return _blocked(episode, visit) or (Blocked("replay.viewer-errors") if to_the_end and visit.fault else None)
    return None


def _step_check(step: Step, title: str, why: str) -> None:
    @_watching(f"replay.viewer-{step}", title, why=why, fix=FIXES[step])
    def judge(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
        yield _blocked(episode, visit, step) or judge_step(step, episode, visit)


_step_check(
    "assets",
    "The viewer loads everything that it asks for",
    "The platform serves it under a path prefix and a strict Content-Security-Policy, where `/app.js` and CDNs fail.",
)
_step_check(
    "errors",
    "The viewer raises no error on any frame",
    "An error can stop the replay, and the official check never opens the viewer.",
)
_step_check("draws", "The viewer draws something", "A blank replay is the commonest fault of a hosted game.")
_step_check(
    "advances",
    "The viewer plays by itself",
    "A spectator gets no controls to start it, and one frame looks like a hang.",
)


@_watching(
    "replay.viewer-gzip",
    "The viewer reads the gzip bytes that the manifest asks for",
    why='With `replay_compression: "gzip"` the platform serves gzip, with no header or suffix that says so.',
    fix='If the bytes start with 1f 8b, pipe them through DecompressionStream("gzip"); or drop replay_compression.',
    unless=_no_static_viewer,
)
def reads_gzip(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    if not visit.compressed:
        yield Skip("The manifest does not ask for gzip.")
    elif _only_gzip_breaks_it(episode, visit):
        yield fail(
            "The viewer plays the replay as it was written, but not the gzip copy that the platform would serve."
            + visits.what_it_says(visit),
            episode=episode.name,
            location=case.source.locate("game", "replay_viewer", "replay_compression"),
            exhibits=[visits.console(visit), *visits.screenshot(episode, visit)],
        )
    else:
        yield _blocked(episode, visit) or Seen()


@_watching(
    "replay.viewer-ready",
    "The viewer posts `ready` once it has drawn",
    why="The platform lifts its loading overlay on `ready`; after `loading`, nothing else lifts it.",
    fix="Draw the first frame, and then post `ready` from a setTimeout.",
    unless=_no_static_viewer,
)
def ready(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    posted, first = visit.first_posted("ready"), visit.shots[0] if visit.shots else None
    if blocked := _blocked(episode, visit):
        yield blocked
    elif visit.owes_ready:
        yield fail(
            "The viewer posted `loading` and never `ready`, so it stays behind the overlay.",
            "Post `ready` once the first frame is drawn, or do not post `loading`.",
            episode=episode.name,
        )
    elif posted is None or first is None:
        yield Skip("The viewer does not post `ready`, which is optional.")
    elif posted.at < (visit.replay_arrived_at or 0):
        yield fail("The viewer posted `ready` before its replay had arrived.", episode=episode.name)
    elif (visit.at_ready == "empty" and visit.text) or (visit.at_ready == "canvas-untouched" and first.canvas_blank):
        exhibits = visits.screenshot(episode, visit, first) if first.canvas_blank or first.blank else []
        yield fail("The viewer posted `ready` before it had drawn anything.", episode=episode.name, exhibits=exhibits)
    else:
        yield Seen()


def _broke(case: Case, episode: Episode, visit: Visit, circumstance: str, remedy: str = "") -> Outcome | None:
    """What is wrong with a viewer that played the smoke episode's replay, and not this one."""
    step, outcome = first_stop(episode, visit) or ("errors", _new_error(case, episode, visit))
    if not isinstance(outcome, Finding):
        return outcome
    outcome.message = led_by(circumstance, outcome.message)
    if step != "assets" and not visit.hung:
        outcome.remedy = remedy
    # A forfeit, or a game of one seat, may leave a replay of one frame.
    return outcome.as_warning() if step == "advances" else outcome


def _new_error(case: Case, episode: Episode, visit: Visit) -> Outcome | None:
    """One that the viewer plays through, and that the smoke episode's replay did not raise."""
    smoke = (visit_of(one, "replay") for one in episodes_of(case, Kind.SMOKE)[0])
    known = {error for seen in smoke if seen for error in seen.errors}
    new = [error for error in visit.errors if error not in known]
    return judge_step("errors", episode, visit.model_copy(update={"errors": new})) if new or visit.fault else None


def _cannot_be_read(visit: Visit) -> Unchecked:
    return Unchecked(f"The viewer draws with {visit.unreadable}, whose text cannot be read; see the screenshots.")


def _names(episode: Episode) -> dict[int, str]:
    return {seat.slot: seat.name for seat in episode.record.seats if seat.name and any(map(str.isalnum, seat.name))}


@_narrowing(
    "replay.viewer-names",
    "The viewer names every seat",
    why="The platform's page does not say who plays which side; the contract asks the replay's own frame to.",
    fix="Record `players[].name` in the replay, and show each name as text beside its seat's colour or score.",
)
def names(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    named, widened = _names(episode), visit_of(episode, "widened")
    missing = [slot for slot, name in named.items() if not visit.shows(name)]
    evidence = [
        Exhibit(label="Text on the page", text=" · ".join(visit.text)[:600]),
        *visits.screenshot(episode, visit),
    ]
    if not (named and episode.record.hosted_names):
        yield Skip("The game's config takes no `players[].name`, so the platform gives it no names.")
    elif problem := blocked_by_smoke(case) or _broke(case, episode, visit, "With hosted names at 360 px", _ANY_NAME):
        yield problem
    elif not missing:
        yield Seen(f"Every seat's name shows at {visit.width} px.")
    elif visit.unreadable:
        yield _cannot_be_read(visit)
    elif len(missing) < len(named):
        seats = f"{'seats' if len(missing) > 1 else 'seat'} {', '.join(map(str, missing))}"
        message = f"At {visit.width} px the viewer does not show the name of {seats}."
        yield warn(message, episode=episode.name, slot=missing[0], exhibits=evidence)
    elif widened is None or widened.trouble or widened.unreadable or any(map(widened.shows, named.values())):
        message = f"At {visit.width} px, the width of the hosted embed, the viewer shows no seat's name."
        yield warn(message, episode=episode.name, exhibits=evidence)
    else:
        yield fail("The viewer shows no seat's name.", episode=episode.name, exhibits=evidence)


@_narrowing(
    "replay.viewer-narrow",
    "The viewer fits 360 px with long names",
    why="The hosted embed is often about 360 px wide, and hosted names read `Name (Owner X)`.",
    fix="Size the layout from the frame's width, and let names wrap or end in an ellipsis.",
)
def narrow(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    cut = [line for line in visit.clipped if any(is_name(line, name) for name in _names(episode).values())]
    picture = visits.screenshot(episode, visit)
    if blocked := blocked_by_smoke(case):
        yield blocked
    elif first_stop(episode, visit):
        yield Blocked("replay.viewer-names")
    elif visit.overflow > _SCROLL_TOLERANCE:
        message = f"In a frame of {visit.width} px, the viewer is {visit.width + visit.overflow} px wide."
        yield warn(message, episode=episode.name, exhibits=picture)
    elif cut:
        exhibits = [Exhibit(label="Cut off", text="\n".join(cut)), *picture]
        yield warn(f"At {visit.width} px a name is cut off at the edge.", episode=episode.name, exhibits=exhibits)
    else:
        yield Seen()


@_watching(
    "replay.viewer-corrupt",
    "The viewer shows an error for corrupt bytes",
    why="Otherwise a damaged or outdated replay looks like one that is still loading.",
    fix='Catch failures to fetch and parse, show the cause on the page, and post {type: "error", message}.',
    on=_TheVisit("corrupt", Kind.SMOKE),
    needs={Need.BROWSER, Need.VIEWER_CORRUPT},
    unless=_no_static_viewer,
)
def corrupt(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    if blocked := blocked_by_smoke(case):
        yield blocked
    elif error := visit.shown_error(case.profile.viewer_error_phrases.pattern):
        yield Seen(f"It shows: {error[:200]}")
    elif visit.unreadable and visit.drew:
        yield _cannot_be_read(visit)
    else:
        exhibits = [visits.console(visit), *visits.screenshot(episode, visit)]
        yield warn(
            "Given bytes that are no replay, the viewer shows no error.", episode=episode.name, exhibits=exhibits
        )


@_watching(
    "replay.viewer-broken-seat",
    "The viewer plays an episode with a broken seat",
    why="Such replays have gaps that the fixture's never has, and they are the ones that entrants open.",
    fix="Let the viewer draw a turn in which a seat has no action, or has left.",
    on=_TheVisit("replay", *BROKEN_SEAT_KINDS[:2], too=BROKEN_SEAT_KINDS[2:]),
    needs={Need.BROWSER, Need.VIEWER_BROKEN_SEAT},
)
def broken_seat(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    blocked = blocked_by_smoke(case, to_the_end=visit.fault is not None)
    if problem := blocked or _broke(case, episode, visit, "With a broken seat in the replay"):
        yield problem
    else:
        yield visits.not_seen_to_end(episode, visit) if visit.ending == "unfinished" else Seen()


@_watching(
    "replay.viewer-loops",
    "The viewer starts again at the end",
    why="A replay is left running in an embed, and should not end on a still picture.",
    fix="After the last frame, go back to the first and play on.",
)
def loops(case: Case, episode: Episode, visit: Visit) -> Iterator[Outcome]:
    if visit.ending is None:
        yield Skip("The replay was not watched to its end.")
    elif blocked := blocked_by_smoke(case, to_the_end=True):
        yield blocked
    elif visit.ending == "looped":
        seconds = visit.playthrough.seconds if visit.playthrough else visit.seconds
        yield Seen(f"It started again after about {seconds:.0f} s.")
    elif visit.ending == "stopped":
        exhibits = visits.screenshot(episode, visit)
        yield warn("The viewer came to a stop and did not start again.", episode=episode.name, exhibits=exhibits)
    else:
        yield visits.not_seen_to_end(episode, visit)
